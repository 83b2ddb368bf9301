package guard

// A Keep holds what guards share with each other and with those of the next configuration: limiters'
// counts, signing keys and large lists. Each is found by a name that spells out its settings. The zero
// value is ready. It is not safe for concurrent use.
type Keep struct {
	wanted, earlier map[string]any
}

func kept[T any](k *Keep, name string, create func() T) T {
	value, found := k.wanted[name]
	if !found {
		if value, found = k.earlier[name]; !found {
			value = create()
		}
	}
	if k.wanted == nil {
		k.wanted = map[string]any{}
	}
	k.wanted[name] = value
	return value.(T)
}

// Sweep drops what no guard has asked for since the last sweep.
func (k *Keep) Sweep() {
	for name, value := range k.earlier {
		if running, ok := value.(interface{ Close() }); ok && k.wanted[name] == nil {
			running.Close()
		}
	}
	k.wanted, k.earlier = nil, k.wanted
}

// Close drops everything.
func (k *Keep) Close() {
	k.Sweep()
	k.Sweep()
}
