package mcpserver

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/approval"
)

func TestFormOffersOnlyWhatCanBeGranted(t *testing.T) {
	access := governance.Access{Hosts: []string{"example.com"}}
	for _, test := range []struct {
		request approval.Request
		want    []string
	}{
		{approval.Request{}, []string{"once", forAnHour}},
		{approval.Request{Commands: []string{"npm test"}}, []string{"once", forAnHour, forSession}},
		{approval.Request{OnlyOnce: true}, []string{"once"}},
		{approval.Request{OnlyOnce: true, Access: access}, []string{"once", always}},
	} {
		var schema struct {
			Properties struct{ Duration struct{ Enum []string } }
		}
		encoded, _ := json.Marshal(form(test.request).RequestedSchema)
		if err := json.Unmarshal(encoded, &schema); err != nil || !slices.Equal(schema.Properties.Duration.Enum, test.want) {
			t.Errorf("%+v: want the durations %q in %s", test.request, test.want, encoded)
		}
	}
}
