// Package launcher starts plugin processes, finds out what they enforce, and
// lends them to one call at a time.
package launcher

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/host/internal/fileid"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/sdk"
)

// Backend is all that it takes to start a backend and judge it.
type Backend struct {
	Name string
	// Plugin has no Path if the host was given no binary for this backend.
	Plugin sdk.Plugin
	SHA256 string
	Setup  sdk.Setup
	// Unconfined marks the local backends, whose claims count for nothing.
	Unconfined bool
	// Remote marks the backend of a node, which owns its files.
	Remote bool
	// Offline says that the policy lets no call ask for a host.
	Offline bool
	// Probe is the binary that tests its claims, and ProbeCache the file that
	// keeps a finding for as long as PolicyDigest, among others, is unchanged.
	Probe        string
	ProbeCache   string
	PolicyDigest string
}

// Process is a running plugin.
type Process struct {
	*sdk.Client
	Posture Posture
	log     *pluginLog
	// users counts the calls that share it.
	users int
}

// Pool holds the idle processes of one backend. A process runs one call at a
// time, so that it knows whose orphans it finds.
type Pool struct {
	Backend Backend
	Filter  *mask.Filter
	Logger  hclog.Logger

	idle   idleList[*Process]
	shared sharing
	// latest is the posture of the newest process, if that could run programs.
	latest atomic.Pointer[Posture]

	probing sync.Mutex // guards found, and lets one probe serve many launches
	found   finding
}

// Posture returns the posture of the latest process, starting one if need be.
func (p *Pool) Posture(ctx context.Context) (Posture, error) {
	if latest := p.latest.Load(); latest != nil {
		return *latest, nil
	}
	process, err := p.Acquire(ctx)
	if err != nil {
		return Posture{}, err
	}
	p.Release(process)
	return process.Posture, nil
}

// Acquire returns an idle process or starts one. Release it afterwards.
func (p *Pool) Acquire(ctx context.Context) (*Process, error) {
	if p.Backend.Remote {
		return p.acquireShared(ctx)
	}
	return p.acquireOwn(ctx)
}

func (p *Pool) acquireOwn(ctx context.Context) (*Process, error) {
	for {
		process, ok := p.idle.take()
		if !ok {
			return p.launch(ctx)
		}
		if process.Alive() {
			return process, nil
		}
		process.close()
	}
}

// Release takes a process back, or ends it if it is of no further use.
func (p *Pool) Release(process *Process) {
	if p.Backend.Remote && !p.shared.leave(process) {
		return
	}
	usable := process.Alive() && process.Posture.Unavailable == ""
	if !usable || !p.idle.put(process) {
		process.close()
	}
}

// Close ends the idle processes, and the others as they are released.
func (p *Pool) Close() { p.idle.close() }

func (p *Pool) launch(ctx context.Context) (*Process, error) {
	plugin := p.Backend.Plugin
	if plugin.Path == "" {
		return nil, errors.New("the host has no binary for it: call builtin.Init first in main, or name one in host.Options")
	}
	stamp := fileid.Stamp(plugin.Path)
	if err := fileid.CheckPin(plugin.Path, p.Backend.SHA256); err != nil {
		return nil, err
	}
	log := newPluginLog(p.Logger.Named(p.Backend.Name), p.Filter)
	plugin.Log = log
	client, err := sdk.Launch(ctx, plugin)
	if err != nil {
		log.close()
		return nil, err
	}
	process := &Process{Client: client, log: log}
	description, err := client.Describe(ctx, p.Backend.Setup)
	if err == nil && fileid.Stamp(plugin.Path) != stamp {
		err = fmt.Errorf("%s changed while it was being started", plugin.Path)
	}
	if err == nil {
		err = p.Backend.checkPlace(&description)
	}
	if err == nil {
		process.Posture = p.assess(ctx, client, description, stamp)
		err = ctx.Err()
	}
	if err == nil && !client.Alive() {
		err = errors.New("the plugin process died as it started")
	}
	if err != nil {
		process.close()
		return nil, err
	}
	if description.Unavailable == "" {
		p.latest.Store(new(process.Posture))
	} else {
		p.latest.Store(nil) // The next call asks again, since the cause may have been fixed.
	}
	return process, nil
}

func (p *Process) close() {
	p.Close()
	p.log.close()
}
