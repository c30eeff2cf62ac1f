package mirror

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"heddle/internal/hadoop/mapreduce"
	"heddle/internal/swift"
)

func TestLocateCopiesReauthenticatesAfterTokenExpiry(t *testing.T) {
	var token atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/auth":
			w.Header().Set("X-Storage-Url", "http://"+r.Host+"/v1/a")
			w.Header().Set("X-Auth-Token", fmt.Sprint(token.Add(1)))
		case r.Header.Get("X-Auth-Token") != fmt.Sprint(token.Load()):
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Query().Get("marker") == "":
			fmt.Fprintf(w, `[{"name":"in/v1/part","content_type":%q}]`, copyContentType)
		default:
			fmt.Fprint(w, "[]")
		}
	}))
	defer server.Close()
	client, err := swift.Connect(t.Context(), swift.Credentials{AuthURL: swift.Address(server.URL + "/auth"), User: "u", Key: "k"}, time.Minute)
	require.NoError(t, err)
	defer client.Close()

	token.Add(1)
	copies, err := Mirror{client, "copies"}.LocateCopies(t.Context(), []mapreduce.File{{Path: "/in/part", Version: "v1", Size: 3}})
	require.NoError(t, err)
	require.Equal(t, []mapreduce.File{{Path: "s3a://copies/in/v1/part", Size: 3}}, copies)
}
