package execute

import (
	"context"
	"slices"
	"sync"

	"github.com/toolhost/toolhost/host/internal/egress"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// runWithNetwork is run, with the hosts and ports that op may use.
func runWithNetwork(ctx context.Context, backend launcher.Backend, process *launcher.Process, op Operation, result evidence.Envelope) evidence.Envelope {
	if !slices.Contains(process.Posture.Capabilities, sdk.CarriesNetwork) {
		// This process may be newer than the one that the decision rested on.
		if len(op.Access.Hosts)+len(op.Access.Ports) > 0 {
			return Fail(result, evidence.CodeConfinementUnavailable, "the backend has ceased to give hosts and ports")
		}
		return run(ctx, process, op, nil, result)
	}
	network, err := egress.New(op.Access, op.DenyHosts, backend.Offline)
	if err != nil {
		return Fail(result, evidence.CodeInvalidRequest, err.Error())
	}
	op.Spec.SparePorts = slices.DeleteFunc(slices.Clone(op.Access.Ports), func(port int) bool { return slices.Contains(op.Spec.Ports, port) })
	stopReports := reportNotes(network, op.Noted)
	result = run(ctx, process, op, network, result)
	stopReports()
	result.Hosts = network.Close()
	result.Notes = append(result.Notes, network.Notes()...)
	return result
}

// reportNotes passes the notes to noted, if that is set, whenever there are more.
func reportNotes(network *egress.Call, noted func([]string)) (stop func()) {
	if noted == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for {
			select {
			case <-network.News():
				noted(network.Notes())
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		reporting.Wait()
	}
}
