package demo

import (
	"net"
	"testing"
)

func TestTheUsualAddressIsTakenOnlyIfItIsFree(t *testing.T) {
	holder, err := net.Listen("tcp", anyPort)
	if err != nil {
		t.Fatal(err)
	}
	usual := holder.Addr().String()
	if got, err := choose("--listen", "", usual); got != anyPort || err != nil {
		t.Errorf("while it is held: %q, %v", got, err)
	}
	holder.Close()
	if got, err := choose("--listen", "", usual); got != usual || err != nil {
		t.Errorf("once it is free: %q, %v", got, err)
	}
}
