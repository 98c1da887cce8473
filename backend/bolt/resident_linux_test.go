package bolt_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPagesThatWereReadDoNotStayResident(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		resident := func() (kibibytes int) {
			maps, err := os.ReadFile("/proc/self/smaps")
			require.NoError(t, err)
			_, ours, _ := strings.Cut(string(maps), path)
			_, size, _ := strings.Cut(ours, "\nRss:")
			_, err = fmt.Sscan(size, &kibibytes)
			require.NoError(t, err)
			return kibibytes
		}
		store := open(t, path)
		require.NoError(t, put(t, store, "large", make([]byte, 8<<20)))
		_, err := get(t, store, "large")
		require.NoError(t, err)
		assert.Greater(t, resident(), 4<<10)

		time.Sleep(time.Second)
		_, err = store.Partitions(t.Context(), "")
		require.NoError(t, err)
		assert.Less(t, resident(), 1<<10)
	})
}
