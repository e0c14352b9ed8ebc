package importer

const (
	rayJobSpec      = "spec."
	rayJobStrategy  = "spec.deletionStrategy."
	rayJobOnSuccess = "spec.deletionStrategy.onSuccess."
	rayJobOnFailure = "spec.deletionStrategy.onFailure."
	rayJobRule      = "spec.deletionStrategy.deletionRules."
	rayJobCondition = "spec.deletionStrategy.deletionRules.condition."

	noSubmitter = "no pod submits the job; its driver runs in a pod that is made like the head's"
)

// rayJobFields classifies every field of a RayJob's spec up to KubeRay 1.7. [rayFields] covers what is below
// rayClusterSpec, and the labels and annotations, which KubeRay copies to the job's RayCluster.
var rayJobFields = rayTable{
	rayJobSpec + "activeDeadlineSeconds":     {class: rayTranslated},
	rayJobSpec + "backoffLimit":              {class: rayTranslated},
	rayJobSpec + "clusterSelector":           {class: rayTranslated},
	rayJobSpec + "deletionStrategy":          {class: rayTranslated},
	rayJobSpec + "entrypoint":                {class: rayTranslated},
	rayJobSpec + "entrypointNumCpus":         {class: rayTranslated},
	rayJobSpec + "entrypointNumGpus":         {class: rayTranslated},
	rayJobSpec + "entrypointResources":       {class: rayTranslated},
	rayJobSpec + "metadata":                  {class: rayTranslated},
	rayJobSpec + "preRunningDeadlineSeconds": {class: rayTranslated},
	rayJobSpec + "rayClusterSpec":            {class: rayTranslated},
	rayJobSpec + "runtimeEnvYAML":            {class: rayTranslated},
	rayJobSpec + "shutdownAfterJobFinishes":  {class: rayTranslated},
	rayJobSpec + "submissionMode":            {class: rayTranslated}, // The value InteractiveMode is refused.
	rayJobSpec + "ttlSecondsAfterFinished":   {class: rayTranslated},

	rayJobSpec + "jobId":                {class: rayLost, reason: "podscale chooses the id by which Ray knows the job"},
	rayJobSpec + "submitterConfig":      {class: rayLost, reason: noSubmitter},
	rayJobSpec + "submitterPodTemplate": {class: rayLost, reason: noSubmitter}, // A command in it is refused.

	rayJobSpec + "managedBy": {
		class:  rayRefused,
		reason: "another controller is to decide where and when this job runs, and podscale would run it here",
		inert:  "ray.io/kuberay-operator",
	},
	rayJobSpec + "suspend": {
		class:  rayRefused,
		reason: "a suspended job waits to be resumed, and podscale would start it; remove this key to run it",
		inert:  "false",
	},
	// Manifests for earlier versions of KubeRay have these.
	rayJobSpec + "deletionPolicy": {
		class:  rayRefused,
		reason: "KubeRay no longer has this key; put its value in onSuccess and onFailure of deletionStrategy",
	},
	rayJobSpec + "runtimeEnv": {
		class: rayRefused, reason: "KubeRay no longer has this key; decode its base64, and put that in runtimeEnvYAML",
	},

	rayJobStrategy + "deletionRules":        {class: rayTranslated},
	rayJobStrategy + "onFailure":            {class: rayTranslated},
	rayJobStrategy + "onSuccess":            {class: rayTranslated},
	rayJobOnFailure + "policy":              {class: rayTranslated},
	rayJobOnSuccess + "policy":              {class: rayTranslated},
	rayJobRule + "condition":                {class: rayTranslated},
	rayJobRule + "policy":                   {class: rayTranslated},
	rayJobCondition + "jobDeploymentStatus": {class: rayTranslated},
	rayJobCondition + "jobStatus":           {class: rayTranslated},
	rayJobCondition + "ttlSeconds":          {class: rayTranslated},
}
