package podshape

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

var (
	// ownMergeRules are the fields that are one value although they are lists, or that [fixMergedSpec] merges.
	ownMergeRules = []string{
		"command", "args", "tolerations", "affinity", "volumes", "readinessProbe", "livenessProbe", "startupProbe",
	}
	// replacedLists are the lists that a patch replaces, with a warning. The first two grant privileges, which a patch
	// may be meant to take away. A pod can have only three name servers, and asks the first.
	replacedLists = []string{"add", "supplementalGroups", "nameservers"}
)

// keepListEntries returns a copy of a patch in which each list also has the pod's own entries. Kubernetes merges
// only the lists that have a merge key, and would replace the others, such as a container's resource claims.
// index is the patch's place in provider.patches, for the warnings.
func keepListEntries(pod *corev1.Pod, patch *yaml.Node, index int) (*yaml.Node, []provider.Problem) {
	var old any
	text, _ := json.Marshal(pod)
	_ = json.Unmarshal(text, &old)
	patch = document.Clone(patch)
	keeper := listKeeper{main: podnode.Main(pod).Name}
	keeper.visit(patch, old, reflect.TypeFor[corev1.Pod](), []string{"patches", strconv.Itoa(index), "patch"})
	return patch, keeper.warnings
}

// listKeeper walks a patch and the pod side by side.
type listKeeper struct {
	main     string
	warnings []provider.Problem
}

func (k *listKeeper) visit(patch *yaml.Node, old any, t reflect.Type, path []string) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || document.Get(patch, "$patch") != nil {
		return
	}
	oldFields, _ := old.(map[string]any)
	for key, value := range document.Entries(patch) {
		field, known := document.Fields(t)[key.Value]
		isContainersEnvFrom := key.Value == "envFrom" && path[len(path)-2] == "containers"
		if !known || isContainersEnvFrom || slices.Contains(ownMergeRules, key.Value) {
			continue
		}
		fieldPath := append(slices.Clone(path), key.Value)
		oldItems, _ := oldFields[key.Value].([]any)
		switch {
		case field.Type.Kind() != reflect.Slice:
			k.visit(value, oldFields[key.Value], field.Type, fieldPath)
		case strings.Contains(field.Tag.Get("patchStrategy"), "merge"):
			k.visitMergedList(value, oldItems, field, fieldPath)
		case len(document.Items(value)) == 0: // [] and null empty a list on purpose.
		case slices.Contains(replacedLists, key.Value):
			k.warnOfLoss(value, oldItems, fieldPath)
		default:
			value.Content = extendedItems(value.Content, oldItems, field.Type.Elem())
		}
	}
}

// visitMergedList visits each entry of a list together with the pod's entry that Kubernetes will merge it into.
func (k *listKeeper) visitMergedList(list *yaml.Node, old []any, field reflect.StructField, path []string) {
	if slices.ContainsFunc(document.Items(list), replacesList) {
		return
	}
	mergeKey := field.Tag.Get("patchMergeKey")
	for i, item := range document.Items(list) {
		name := document.Text(item, mergeKey)
		if field.Name == "Containers" && cmp.Or(name, settings.MainContainer) == settings.MainContainer {
			name = k.main
		}
		var match any
		for _, entry := range old {
			if fields, _ := entry.(map[string]any); fmt.Sprint(fields[mergeKey]) == name {
				match = entry
			}
		}
		k.visit(item, match, field.Type.Elem(), append(slices.Clone(path), strconv.Itoa(i)))
	}
}

func (k *listKeeper) warnOfLoss(list *yaml.Node, old []any, path []string) {
	var lost []string
	for _, entry := range old {
		text, _ := json.Marshal(entry)
		if value := strings.Trim(string(text), `"`); !slices.Contains(document.Strings(list), value) {
			lost = append(lost, value)
		}
	}
	if len(lost) > 0 {
		message := "replaces the pod's own list, which loses " + strings.Join(lost, ", ") + "; list here all that stay"
		k.warnings = append(k.warnings, provider.Problem{Path: path, Warning: true, Message: message})
	}
}

func replacesList(item *yaml.Node) bool { return document.Text(item, "$patch") == "replace" }

// extendedItems returns the old entries of a list that the patch does not give again, followed by the patch's.
func extendedItems(given []*yaml.Node, old []any, t reflect.Type) []*yaml.Node {
	if slices.ContainsFunc(given, replacesList) {
		old = nil
	}
	var items []*yaml.Node
	for _, entry := range old {
		text, _ := json.Marshal(entry)
		parsed, _ := document.Parse(text)
		for _, item := range parsed {
			isSame := func(other *yaml.Node) bool { return identity(other, t) == identity(item, t) }
			if !slices.ContainsFunc(given, isSame) {
				items = append(items, item)
			}
		}
	}
	for _, item := range given {
		if document.Get(item, "$patch") == nil {
			items = append(items, item)
		}
	}
	return items
}

// identity returns what tells an entry from the others in its list: its name if it has one, and else all of it.
func identity(item *yaml.Node, t reflect.Type) string {
	text, _ := json.Marshal(document.CoerceTo(item, t))
	return cmp.Or(document.Text(item, "name"), document.Text(item, "resourceName"), string(text))
}
