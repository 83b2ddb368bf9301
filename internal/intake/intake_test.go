package intake

import (
	"reflect"
	"testing"
	"testing/synctest"
)

func TestWhatArrivesDuringACommitFormsTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var commits [][]int
		disk := make(chan struct{})
		line := Open(func(requests []int) {
			commits = append(commits, requests)
			<-disk
		})
		line.Add(1)
		synctest.Wait()
		line.Add(2)
		line.Add(3)

		go line.Close()
		synctest.Wait()
		if line.Add(4) {
			t.Error("a closed line has taken a request")
		}
		close(disk)
		synctest.Wait()
		if want := [][]int{{1}, {2, 3}}; !reflect.DeepEqual(commits, want) {
			t.Errorf("the commits are %v, want %v", commits, want)
		}
	})
}
