package control

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/weirproxy/weir/client"
)

// Export emits the switches for a backup.
func (s *Switches) Export(emit func(item []byte) error) error {
	for _, status := range s.List() {
		item, err := json.Marshal(status)
		if err == nil {
			err = emit(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Import sets the switches that [Switches.Export] has emitted, unless they have ended or their route is switched here.
func (s *Switches) Import(items [][]byte) error {
	own := s.List()
	for _, item := range items {
		var given client.SwitchStatus
		if err := json.Unmarshal(item, &given); err != nil {
			return fmt.Errorf("a switch of the backup: %w", err)
		}
		to, err := Parse(client.Switch{Mode: given.Mode, TTL: given.TTL})
		to.Until = given.Until
		if err == nil && !to.endedBy(time.Now()) && !slices.ContainsFunc(own, func(o client.SwitchStatus) bool { return o.Route == given.Route }) {
			err = s.Set(given.Route, to)
		}
		if err != nil {
			return fmt.Errorf("the switch of route %s: %w", given.Route, err)
		}
	}
	return nil
}
