package rest

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
)

var notActivePattern = regexp.MustCompile(`"(Standby|ObserverRetryOnActive)Exception"|Namenode is in startup mode`)

// servers holds the URLs of a high-availability group. active is the index of the one assumed to be active.
type servers struct {
	urls   []string
	active atomic.Int64
}

// SplitAddresses returns the addresses in the comma-separated list.
func SplitAddresses(list string) []string {
	all := strings.Split(list, ",")
	for i := range all {
		all[i] = strings.TrimSpace(all[i])
	}
	return all
}

// HasStandbys reports whether the comma-separated list has more than one address.
func HasStandbys(list string) bool { return len(SplitAddresses(list)) > 1 }

func newServers(urls string) *servers {
	s := &servers{urls: SplitAddresses(urls)}
	for i := range s.urls {
		s.urls[i] = strings.TrimRight(s.urls[i], "/")
	}
	return s
}

// ActiveURL returns the URL that receives the next request.
func (s *servers) ActiveURL() string { return s.urls[s.active.Load()] }

// callWithFailover retries on the next server only if isSafeToRetry. After other transport errors, the next call starts at that server.
func (s *servers) callWithFailover(maxAttempts int, call func(base string) error) (err error) {
	first, count := s.active.Load(), int64(len(s.urls))
	for i := first; i < first+int64(maxAttempts); i++ {
		failure := call(s.urls[i%count])
		_, isTransportError := errors.AsType[*url.Error](failure)
		if isSafeToRetry(failure) || isTransportError && !errors.Is(failure, context.Canceled) {
			s.active.CompareAndSwap(i%count, (i+1)%count)
		}
		if !isSafeToRetry(failure) {
			return failure
		}
		err = errors.Join(err, failure)
	}
	return err
}

// isSafeToRetry reports whether err shows that the request was not processed: a dial error, or a standby ResourceManager or NameNode.
func isSafeToRetry(err error) bool {
	if status, isStatusError := errors.AsType[*StatusError](err); isStatusError {
		return status.Code == http.StatusTemporaryRedirect || notActivePattern.MatchString(status.Message)
	}
	failure, failed := errors.AsType[*net.OpError](err)
	return failed && failure.Op == "dial"
}
