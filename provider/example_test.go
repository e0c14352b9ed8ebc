package provider_test

import (
	"errors"
	"fmt"

	"github.com/podscale/podscale/provider"
)

func ExampleErrorf() {
	err := provider.Errorf(provider.ErrNoCapacity, "all %d machines are taken", 8)
	if errors.Is(err, provider.ErrNoCapacity) {
		fmt.Println("trying another node type:", err)
	}
	// Output: trying another node type: all 8 machines are taken
}
