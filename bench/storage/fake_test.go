package storage

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"

	"heddle/bench/storage/cosbench"
	"heddle/internal/swift"
)

type storedItem struct {
	body   []byte
	header http.Header
}

// fakeSwift is a minimal Swift server with fault injection. The keys of items are "container" and "container/object".
type fakeSwift struct {
	*httptest.Server
	mutex sync.Mutex
	items map[string]storedItem
	// requestCounts is keyed by "METHOD item".
	requestCounts map[string]int
	// injectFault is called before each object request is handled, and returns true if it wrote the response.
	injectFault func(http.ResponseWriter, *http.Request) bool
}

func newFakeSwift(t testing.TB) *fakeSwift {
	f := &fakeSwift{items: map[string]storedItem{}, requestCounts: map[string]int{}}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	return f
}

func (f *fakeSwift) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	item := strings.Trim(strings.TrimPrefix(r.URL.Path, "/v1/a"), "/")
	if item == "auth/v1.0" {
		w.Header().Set("X-Storage-Url", f.URL+"/v1/a")
		w.Header().Set("X-Auth-Token", "token-of-the-fake")
		return
	}
	body, _ := io.ReadAll(r.Body)
	container, _, isObject := strings.Cut(item, "/")
	if isObject && f.injectFault != nil && f.injectFault(w, r) {
		return
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.requestCounts[r.Method+" "+item]++
	found, exists := f.items[item]
	_, containerExists := f.items[container]
	switch {
	case r.Method == http.MethodPut && (containerExists || !isObject):
		f.items[item] = storedItem{body, r.Header}
	case !exists && item != "":
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete && !isObject && len(f.listEntries(item, "", "")) > 0:
		w.WriteHeader(http.StatusConflict)
	case r.Method == http.MethodDelete:
		delete(f.items, item)
	case r.Method == http.MethodHead:
		w.Header().Set(markerHeader, found.header.Get(markerHeader))
	case isObject:
		_, _ = w.Write(found.body)
	default:
		_ = json.NewEncoder(w).Encode(f.listEntries(item, r.FormValue("prefix"), r.FormValue("marker")))
	}
}

// listEntries returns at most 3 entries, so that tests exercise pagination.
func (f *fakeSwift) listEntries(container, prefix, marker string) (page []swift.Entry) {
	for _, item := range slices.Sorted(maps.Keys(f.items)) {
		name, inContainer := strings.CutPrefix(item, container+"/")
		if (inContainer || (container == "" && !strings.Contains(item, "/"))) && strings.HasPrefix(name, prefix) && name > marker && len(page) < 3 {
			page = append(page, swift.Entry{Name: name, ContentType: f.items[item].header.Get("Content-Type")})
		}
	}
	return page
}

func (f *fakeSwift) putUserItems(items ...string) {
	for _, item := range items {
		f.items[item] = storedItem{body: []byte("a user's data")}
	}
}

func (f *fakeSwift) listItemNames() []string { return slices.Sorted(maps.Keys(f.items)) }

func (f *fakeSwift) newOptions(t testing.TB) Options {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return Options{
		Out: filepath.Join(t.TempDir(), "out"), Log: log,
		Credentials: swift.Credentials{AuthURL: swift.Address(f.URL + "/auth/v1.0"), User: "me", Key: "key-of-the-user"},
	}
}

func loadWorkload(t testing.TB, text string) *cosbench.Workload {
	path := filepath.Join(t.TempDir(), "w.xml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	w, err := cosbench.Load(path)
	require.NoError(t, err)
	return w
}

// buildWorkload returns a workload with one stage per work, with container prefix "c" and object prefix "o".
func buildWorkload(t testing.TB, works ...string) *cosbench.Workload {
	return loadWorkload(t, `<workload config="cprefix=c;oprefix=o;containers=c(1);objects=r(1,4);sizes=c(100)B"><storage type="swift"/><workflow><workstage>`+
		strings.Join(works, "</workstage><workstage>")+"</workstage></workflow></workload>")
}

const (
	prepareWorkXML = `<work type="prepare" workers="3" config="createContainer=true;hashCheck=true"/>`
	disposeWorkXML = `<work type="dispose" workers="2" config="objects=r(0,0)"/>`
)

func buildReadWorkXML(attributes string) string {
	return `<work ` + attributes + `><operation type="read" config="hashCheck=true"/></work>`
}

func getLastStageRow(s *Summary) Row { return s.Stages[len(s.Stages)-1].Rows[0] }
