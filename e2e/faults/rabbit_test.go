package faults

type rabbit struct{ url string }

func startRabbit(*system) *rabbit { return nil }
func (s stage) killRabbit() blow  { return blow{} }
func (s stage) alarmRabbit() blow { return blow{} }
