package ray

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/provider"
)

const (
	// offerToken puts the cluster's token where Ray looks last, so that a token of the user's wins wherever it comes
	// from, and `podscale exec` finds it too. Ray ignores it unless authentication is on. The home gets only a link,
	// since it may be a volume that other clusters share.
	offerToken = `if [ -n "$PODSCALE_TOKEN" ] && [ -z "$RAY_AUTH_TOKEN$RAY_AUTH_TOKEN_PATH" ]; then
  podscale_file=/dev/shm/podscale-token
  if (umask 077; printf %s "$PODSCALE_TOKEN" >$podscale_file) 2>/dev/null && [ ! -s ~/.ray/auth_token ]; then
    { mkdir -p ~/.ray && ln -sf $podscale_file ~/.ray/auth_token; } 2>/dev/null ||
      export RAY_AUTH_TOKEN_PATH=$podscale_file
  fi
fi
`
	// printToken prints Ray's auth token. It looks in the same places as Ray, so it works however the head was given
	// the token.
	printToken = `printf %s "${RAY_AUTH_TOKEN:-$(cat "${RAY_AUTH_TOKEN_PATH:-$HOME/.ray/auth_token}")}"`
)

// giveToken arranges for a node to have a token. It never sets the mode: whether a token is checked is up to the
// file, the image and Ray's version, on which a cluster's nodes and its clients must agree.
func giveToken(start *framework.Start, shape provider.Shape) {
	// "*" means that the template sets variables whose names are not known, which could be any of these.
	sets := func(name string) bool { return slices.Contains(shape.Env, name) }
	switch {
	case sets("RAY_AUTH_TOKEN") || sets("RAY_AUTH_TOKEN_PATH"):
	case sets("RAY_AUTH_MODE") && !sets("*"):
		start.Process.TokenEnv = "RAY_AUTH_TOKEN"
	default:
		start.Process.OptionalTokenEnv = "PODSCALE_TOKEN"
	}
	if sets("RAY_AUTH_MODE") {
		start.Protection = "RAY_AUTH_MODE"
	}
	// A session reads a token of the user's from the head.
	start.NeedsExec = sets("RAY_AUTH_MODE") || sets("RAY_AUTH_TOKEN") || sets("RAY_AUTH_TOKEN_PATH") || sets("*")
}

// authenticator adds a token to the calls to one head, once that head has asked for one. A Ray that does not check
// tokens may refuse a call that carries one.
type authenticator struct {
	provider provider.Provider
	head     string
	// token is the last one that the head has not refused.
	token atomic.Pointer[string]
}

// intercept is a gRPC interceptor. If the GCS refuses a call as unauthenticated, it tries the cluster's token, and
// then the one that it finds on the head.
func (a *authenticator) intercept(
	ctx context.Context,
	method string,
	in, out any,
	conn *grpc.ClientConn,
	invoke grpc.UnaryInvoker,
	options ...grpc.CallOption,
) error {
	try := func(token *string) error {
		signed := ctx
		if token != nil {
			signed = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+*token)
		}
		return invoke(signed, method, in, out, conn, options...)
	}
	err := try(a.token.Load())
	var readErr error
	for _, read := range []func(context.Context) (string, error){a.provider.Token, a.readFromHead} {
		if status.Code(err) != codes.Unauthenticated {
			break
		}
		var token string
		token, readErr = read(ctx)
		if readErr != nil {
			continue
		}
		err = try(&token)
		if status.Code(err) != codes.Unauthenticated {
			a.token.Store(&token)
		}
	}
	switch {
	case err == nil:
		return nil
	case readErr != nil:
		return fmt.Errorf("the head asks for a token that is not the cluster's, and reading it there failed: %w; "+
			"with RAY_AUTH_MODE in the head's env, `up -d` gives its autoscaler the right to", readErr)
	case status.Code(err) == codes.Unimplemented:
		return fmt.Errorf("asking Ray's GCS: %w", errTooOld)
	}
	return errors.New("asking Ray's GCS: " + status.Convert(err).Message())
}

var errTooOld = errors.New("this version of Ray does not have the call")

func (a *authenticator) readFromHead(ctx context.Context) (string, error) {
	var token strings.Builder
	_, err := a.provider.Exec(ctx, provider.ExecRequest{
		Target:  provider.Target{Node: a.head},
		Command: []string{"sh", "-c", printToken},
		Stdout:  &token,
	})
	return strings.TrimSpace(token.String()), err
}
