package ray

import (
	_ "embed"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/internal/shell"
	"github.com/podscale/podscale/provider"
)

var (
	//go:embed join_hook.py
	joinHook string
	//go:embed head_hook.py
	headHook string
)

// writeHook succeeds if it has written the hook to a new folder. Each Python that the script starts then loads it.
// Running inside `ray start` spares a second import of Ray, and also works for a user's own start commands, whichever
// Python and credentials they give it.
var writeHook = `podscale_hook=$(mktemp -d /dev/shm/podscale-XXXXXX 2>/dev/null || mktemp -d) &&
  printf %s ` + shell.Word(joinHook) + ` >"$podscale_hook/sitecustomize.py"`

const loadHook = `export PYTHONPATH="$podscale_hook${PYTHONPATH:+:$PYTHONPATH}"`

var installJoinHook = `if ` + writeHook + `
then ` + loadHook + `
else echo "podscale: no temporary folder can be written, so this pod joins even if it was withdrawn" >&2; fi
`

// installHeadHook ends a head that must check its token or use a store, if it cannot have the hook.
// The script itself names the store, so that a start command which loses the hook cannot run without one.
var installHeadHook = `if ` + writeHook + ` &&
  printf %s ` + shell.Word(headHook) + ` >"$podscale_hook/podscale_head_hook.py"
then ` + loadHook + `
elif [ -n "$` + framework.NeedsTokenEnv + `$` + framework.StoreEnv + `" ]
then echo "podscale: no temporary folder can be written, which the token and fault tolerance need" >&2; exit 1; fi
[ -z "$` + framework.StoreEnv + `" ] ||
  export RAY_REDIS_ADDRESS="$` + provider.RedisAddressEnv +
	`" RAY_external_storage_namespace="$` + framework.StoreEnv + `"
`
