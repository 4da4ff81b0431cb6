package config

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Collector is an OpenTelemetry collector that is sent a copy of the audit log.
type Collector struct {
	// URL is where it takes logs over HTTP. It is empty if there is no collector.
	URL     string
	Headers map[string]string `json:",omitempty"`
}

func (c *Collector) settings() settings {
	return settings{"collector": word(&c.URL), "collector_headers": table(&c.Headers)}
}

// IsZero reports whether there is no collector.
func (c Collector) IsZero() bool { return c.URL == "" && len(c.Headers) == 0 }

// Collectors returns the policy's collector and the ceiling's, where they have one.
func (p *Policy) Collectors() (all []Collector) {
	if p.Ceiling != nil && !p.Ceiling.Collector.IsZero() {
		all = append(all, p.Ceiling.Collector)
	}
	if !p.Collector.IsZero() && (len(all) == 0 || all[0].URL != p.Collector.URL) {
		all = append(all, p.Collector)
	}
	return all
}

func (v *validator) checkCollector() {
	c := &v.Collector
	if c.IsZero() {
		return
	}
	address, err := url.Parse(c.URL)
	switch {
	case err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Hostname() == "":
		v.add("audit.collector", "Invalid collector", `Give the address at which it takes OTLP over HTTP, such as collector = "http://localhost:4318".`)
	case address.User != nil || address.RawQuery != "":
		v.add("audit.collector", "Invalid collector", "The address is shown in messages, so it takes no login or query. Put those in collector_headers.")
	case !strings.HasSuffix(address.Path, "/v1/logs"):
		c.URL = address.JoinPath("v1/logs").String()
	}
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(c.Headers[name]) {
			v.add("audit.collector_headers", "Invalid header", "%q cannot be sent. Its name takes no spaces or colon, and its value no line break.", name)
		}
	}
}
