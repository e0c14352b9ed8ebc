package apierr

import (
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podscale/podscale/provider"
)

func TestANameInTheURLDoesNotMakeAnOutageAFailedSignIn(t *testing.T) {
	err := Wrap(&url.Error{Op: "Get", URL: "https://server/namespaces/hybrid-tokens/pods", Err: io.EOF}, "listing")
	if !errors.Is(err, provider.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestARefusedGroupComesWithThePatchThatRemovesIt(t *testing.T) {
	refusal := apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "p", errors.New("fsGroup: not allowed"))
	if err := Wrap(refusal, "creating"); !strings.Contains(err.Error(), "fsGroup: null") {
		t.Errorf("got %v", err)
	}
}
