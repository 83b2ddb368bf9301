package delivery

import "testing"

// Only the very receipt that was handed out ends an attempt.
func FuzzReceipt(f *testing.F) {
	for _, number := range []string{"1", "01", "+1", "2", "", "1 ", "18446744073709551617"} {
		f.Add(true, number)
	}
	f.Fuzz(func(t *testing.T, sameEpoch bool, receipt string) {
		onBench(t, policy(), func(b *bench) {
			b.add("a")
			given := b.expect("a")[0].Receipt
			if sameEpoch {
				receipt = b.epoch + receipt
			}
			if stale, err := b.Settle([]string{receipt}, func(int) Outcome { return Outcome{} }); err != nil || (len(stale) == 0) != (receipt == given) {
				t.Errorf("%q for %q: %v are stale, %v", receipt, given, stale, err)
			}
		})
	})
}
