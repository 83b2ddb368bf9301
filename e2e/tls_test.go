package e2e

import (
	"testing"
)

// Raw connections speak HTTP/1.1 here, and other clients HTTP/2.
func TestTLSChangesNothingElse(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T){
		"streams":        TestEachPieceOfAStreamArrivesAtOnce,
		"websockets":     TestWebSocketsPassBothWays,
		"duplex":         TestTheOriginCanAnswerWhileItReads,
		"expect":         TestTheOriginDecidesWhetherABodyIsSent,
		"cut upload":     TestACutUploadIsNotTakenForAWholeOne,
		"cut response":   TestACutBodyResetsAClientThatHasNoOtherWayToTell,
		"client leaves":  TestAClientThatLeavesFreesTheOrigin,
		"waiters leave":  TestWaitersThatLeaveStopWaiting,
		"large bodies":   TestLargeBodiesStreamInBoundedMemory,
		"unread input":   TestUnreadInputDoesNotCutTheLastResponse,
		"pipelining":     TestRequestsInPiecesAndBunchesAreAllAnswered,
		"too many":       TestClientsPastTheLimitAreTurnedAway,
		"stops reading":  TestAClientThatStopsReadingIsDropped,
		"reloads":        TestReloadsUnderLoadDropNothing,
		"drain":          TestADrainEndsIdleConnectionsAndFinishesBusyOnes,
		"drain timeout":  TestADrainCutsWhatOutlastsItsTimeout,
		"under any load": TestPromisesHoldUnderRandomLoad,
	} {
		t.Run(name, test)
	}
}
