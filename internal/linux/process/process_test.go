package process

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestTryLockReturnsErrLockedOnlyWhileLockIsHeld(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	lock, err := TryLock(path, os.O_CREATE)
	require.NoError(t, err)
	_, err = TryLock(path, 0)
	require.ErrorIs(t, err, ErrLocked)
	require.NoError(t, lock.Close())

	// flock fails with EBADF on an O_PATH descriptor.
	_, err = TryLock(path, unix.O_PATH)
	require.ErrorIs(t, err, unix.EBADF)
	require.NotErrorIs(t, err, ErrLocked)

	lock, err = TryLock(path, 0)
	require.NoError(t, err)
	require.NoError(t, lock.Close())
}
