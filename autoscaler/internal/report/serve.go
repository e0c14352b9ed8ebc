package report

import (
	"fmt"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
)

// serveReasons says what is wrong with the applications, if the cluster has any.
func serveReasons(serve *pass.Serve) []Reason {
	if serve == nil {
		return nil
	}
	var reasons []Reason
	if serve.Problem != "" {
		reasons = append(reasons, Reason{Code: codeServe, Message: serve.Problem})
	}
	for _, app := range serve.Applications {
		switch app.State {
		case framework.ApplicationFailed:
			message := "the application " + app.Name + " has failed: " + app.Message
			reasons = append(reasons, Reason{Code: codeServe, Message: message})
		case framework.ApplicationUnhealthy:
			message := "the application " + app.Name + " is unhealthy: " + app.Message
			reasons = append(reasons, Reason{Code: codeServe, Message: message})
		}
	}
	return reasons
}

// notServing says what must still happen before all applications answer.
func notServing(serve *pass.Serve) []string {
	if serve == nil {
		return nil
	}
	if serve.Config == "" {
		return []string{"the applications are being removed"}
	}
	var missing []string
	for _, app := range serve.Applications {
		if app.State != framework.ApplicationRunning {
			text := fmt.Sprintf("the application %s is %s, with %d of %d replicas",
				app.Name, app.State, app.Replicas, app.Wanted)
			missing = append(missing, text)
		}
	}
	if len(missing) == 0 && serve.Endpoints == 0 {
		return []string{"no node takes Serve's requests yet"}
	}
	return missing
}
