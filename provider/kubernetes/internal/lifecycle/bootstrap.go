package lifecycle

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/backend"
	"github.com/podscale/podscale/provider/kubernetes/internal/certificates"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/programstore"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
)

// Bootstrap implements [provider.Lifecycle].
func (m *Manager) Bootstrap(
	ctx context.Context, spec provider.Spec, options provider.BootstrapOptions,
) ([]provider.Change, error) {
	client, state, err := connectAndBuild(ctx, m.connector, m.builder, spec)
	if err != nil {
		return nil, err
	}
	driver := m.drivers(client, state.Mode)
	b, err := planBootstrap(ctx, client, state, driver, options)
	if err != nil {
		return nil, err
	}
	// Nothing is written until the API server has accepted every object in a dry run, now or in an earlier bootstrap.
	if options.DryRun {
		changes, err := b.dryRun(ctx)
		for _, refusal := range b.unjudged {
			client.Log.Warn(refusal)
		}
		if err != nil || b.record.UID == "" {
			return changes, err
		}
		pruned, err := b.prune(ctx, true)
		return append(changes, pruned...), err
	}
	if !b.alreadyChecked() || len(b.queues) > 0 { // Kueue may have gone since.
		if _, err := b.dryRun(ctx); err != nil {
			return nil, err
		}
	}
	defer b.change.End(ctx)
	if store.IsBootstrapped(b.record) {
		// This comes first, so that a new policy finds the labels by which it selects.
		backend.AddMissingLabels(ctx, b.holding(), m.backend, state.Shaper)
	}
	changes, record, err := b.write(ctx)
	if err != nil {
		return changes, err
	}
	pruned, err := b.prune(ctx, false)
	if err == nil {
		err = m.drivers(b.holding(), state.Mode).AfterBootstrap(ctx, m.backend, state, changes)
	}
	b.change.End(ctx) // Others need not wait for the rollout.
	if err == nil && spec.Autoscaler != nil {
		err = b.awaitAutoscaler(ctx, record)
	}
	if err == nil {
		err = b.releaseOldPrograms(ctx)
	}
	return append(changes, pruned...), err
}

// bootstrap is what one call of Bootstrap has found and is going to write.
type bootstrap struct {
	client          *kube.Client
	namespaceExists bool
	// change keeps this bootstrap from writing at the same time as another. It is nil in a dry run.
	change *store.Change
	// record is the record as it was before this bootstrap. It is an empty ConfigMap for a new cluster.
	record *corev1.ConfigMap
	// objects are to be applied. The first is the record, which owns the others.
	objects []*apply.Object
	// programs are those that the autoscaler runs.
	programs []podshape.Programs
	// job is the job that the cluster is made for, or nil.
	job *provider.JobSetup
	// source is the ConfigMap that the cluster is brought up from, or nil.
	source metav1.Object
	// optionalToken names the Secret among objects that the cluster can do without, if there is one.
	optionalToken string
	// samples are pods, and their attachments, that are only submitted in the dry run.
	samples []*apply.Object
	// queues are those that the pods name.
	queues []string
	// kinds are those that the cluster has now or has had before.
	kinds []apply.Kind
	// annotations are to be written on the record.
	annotations map[string]string
	// unjudged are the refusals of the dry run that the real run may not meet.
	unjudged []string
}

// planBootstrap reads what exists, checks that the state can be applied to it, and computes the objects.
// It writes nothing.
func planBootstrap(
	ctx context.Context,
	client *kube.Client,
	state *desired.State,
	driver backend.Driver,
	options provider.BootstrapOptions,
) (*bootstrap, error) {
	exists, err := namespaceExists(ctx, client)
	if err != nil {
		return nil, err
	}
	var change *store.Change
	var record *corev1.ConfigMap
	if options.DryRun {
		record, err = store.GetAnyRecord(ctx, client)
	} else {
		change, record, err = store.BeginChange(ctx, client)
	}
	if err != nil {
		return nil, err
	}
	record = cmp.Or(record, &corev1.ConfigMap{})
	if err := errors.Join(checkMode(ctx, state, record, driver), checkExistingClaims(ctx, client, state)); err != nil {
		return nil, err
	}
	if err := checkQueuesExist(ctx, client, state); err != nil {
		return nil, err
	}
	source, err := readSource(ctx, client, record, options)
	if err := cmp.Or(err, settlePrograms(ctx, client, state, record)); err != nil {
		return nil, err
	}
	warnOfWhatWillStay(client, state)
	state.TokenRefused, err = tokenRefused(ctx, client, state, exists)
	if err != nil {
		return nil, err
	}
	loadAnnotations(state, record)
	state.WasUp = record.UID != ""
	fitted, err := fitCompanions(ctx, client, state)
	if err != nil {
		return nil, err
	}
	state.PreferredMachines = preferredMachines(ctx, client, state)
	state.Ungrantable = ungrantable(ctx, client, state)

	secrets := desired.Secrets{Token: newToken(), RedisPassword: newToken()}
	if desired.NeedsCertificates(state.Spec) {
		secrets.Certificates, err = certificates.Settle(ctx, client, record)
		if err != nil {
			return nil, err
		}
	}

	objects := state.Objects(secrets)
	samples := slices.Concat(state.NodeSamples(), state.CompanionSamples(), state.AutoscalerSamples(),
		state.DriverSamples())
	earlierKinds := apply.ParseKinds(record.Annotations[store.AnnotationKinds])
	kinds := apply.Union(earlierKinds, state.RequiredKinds(), apply.KindsOf(samples))
	if source != nil {
		objects[0].SetOwnerReferences(apply.OwnedBy(apply.ConfigMap, source))
	}
	b := &bootstrap{
		client:          client,
		namespaceExists: exists,
		change:          change,
		record:          record,
		objects:         objects,
		programs:        state.Programs,
		job:             state.Spec.Job,
		source:          source,
		optionalToken:   optionalTokenName(state),
		samples:         samples,
		queues:          state.Queues(),
		kinds:           kinds,
		annotations: map[string]string{
			store.AnnotationKinds:             apply.FormatKinds(kinds),
			store.AnnotationChecked:           apply.Fingerprint(objects, samples),
			store.AnnotationFitted:            strings.Join(fitted, ","),
			store.AnnotationObject:            state.Mode.Object().Name,
			store.AnnotationRestorable:        apply.Fingerprint(state.RestorableObjects()),
			store.AnnotationPreferredMachines: store.FormatPairs(state.PreferredMachines),
		},
	}
	if state.Spec.Autoscaler == nil {
		b.annotations[programstore.Annotation] = ""
	}
	return b, nil
}

func newToken() string { return rand.Text() + rand.Text() }

// checkMode fails if the cluster is up in another mode than the state's, or if the state's backend cannot run it.
func checkMode(ctx context.Context, state *desired.State, record *corev1.ConfigMap, driver backend.Driver) error {
	cluster := state.Shaper.Cluster
	if store.IsBootstrapped(record) && backend.RecordedMode(cluster, record).Object() != state.Mode.Object() {
		return provider.Errorf(provider.ErrInvalid,
			"provider.object cannot change while cluster %s is up; take it down first", cluster)
	}
	return driver.BeforeBootstrap(ctx)
}

// alreadyChecked reports whether the same objects passed the dry run of an earlier bootstrap.
func (b *bootstrap) alreadyChecked() bool {
	return b.record.Annotations[store.AnnotationChecked] == b.annotations[store.AnnotationChecked]
}

// namespaceChanges lists the creation of the namespace, if it is missing.
func (b *bootstrap) namespaceChanges() []provider.Change {
	if b.namespaceExists {
		return nil
	}
	return []provider.Change{{Kind: "Namespace", Name: b.client.Namespace, Action: provider.Created}}
}

// write creates the namespace if it is missing, and applies the record, its annotations and then the other objects.
// It returns what it did, also together with an error, and the record.
func (b *bootstrap) write(ctx context.Context) ([]provider.Change, metav1.Object, error) {
	if !b.namespaceExists {
		if err := b.client.CreateNamespace(ctx); err != nil {
			return nil, nil, err
		}
	}
	changes := b.namespaceChanges()
	change, record, err := b.writeRecord(ctx)
	if err != nil {
		return changes, nil, err
	}
	changes = append(changes, change)
	if !store.IsBootstrapped(b.record) {
		store.RemoveEndings(ctx, b.client)
	}
	if err := errors.Join(b.change.Annotate(ctx, record, b.annotations), b.adoptRecord(ctx)); err != nil {
		return changes, nil, err
	}
	applied, err := b.applyOwned(ctx, record)
	return append(changes, applied...), record, err
}

// holding returns a client whose applier writes only while no other bootstrap or teardown has begun.
func (b *bootstrap) holding() *kube.Client {
	client := *b.client
	client.Applier.BeforeWrite = b.change.Hold
	return &client
}

// writeRecord creates the record of a new cluster, and leaves any other as it is.
func (b *bootstrap) writeRecord(ctx context.Context) (provider.Change, metav1.Object, error) {
	wanted := b.objects[0]
	change := provider.Change{Kind: wanted.Kind.Name, Name: wanted.GetName(), Action: provider.Unchanged}
	switch {
	case b.record.DeletionTimestamp != nil:
		return change, nil, provider.Errorf(provider.ErrConflict,
			"%s is being deleted, and the cluster with it; try again when it has gone",
			wanted.Kind.Describe(change.Name))
	case b.change.HasLapsedMark():
		return change, b.record.DeepCopy(), b.change.Hold(ctx)
	case b.record.UID != "":
		return change, b.record.DeepCopy(), nil
	}
	change.Action = provider.Created
	created, err := b.change.CreateRecord(ctx, wanted)
	return change, created, err
}

// applyOwned applies the other objects with the record as their owner, and stores on it which Jobs have been started.
func (b *bootstrap) applyOwned(ctx context.Context, record metav1.Object) ([]provider.Change, error) {
	objects := b.objects[1:]
	setOwners(objects, apply.OwnedBy(apply.ConfigMap, record))
	saveRuns := func(runs map[string]string) error {
		return b.change.Annotate(ctx, record, map[string]string{store.AnnotationJobRuns: store.FormatPairs(runs)})
	}
	allRuns := store.ParsePairs(record.GetAnnotations()[store.AnnotationJobRuns])
	currentRuns := map[string]string{}

	var changes []provider.Change
	for _, object := range afterOtherSecrets(objects, b.optionalToken) {
		if b.isAutoscaler(object) {
			stored, err := b.prepareAutoscaler(ctx, record)
			changes = append(changes, stored...)
			if err != nil {
				return changes, err
			}
		}
		change, live, err := b.holding().Applier.Apply(ctx, object)
		if errors.Is(err, provider.ErrNoCapacity) && isSecret(object, b.optionalToken) {
			continue
		}
		if err != nil {
			return changes, err
		}
		changes = append(changes, change)
		switch {
		case object.Kind == apply.Job:
			// The run is saved at once, because the Job may finish and expire even if a later object fails.
			run := object.GetAnnotations()[names.AnnotationRun]
			currentRuns[object.GetName()] = run
			allRuns[object.GetName()] = run
			err = saveRuns(allRuns)
		case object.Kind == apply.Volume && change.Action != provider.Foreign:
			err = makeVolumeAvailable(ctx, b.holding(), live)
		}
		if err != nil {
			return changes, err
		}
	}
	// This forgets the Jobs that have left the spec.
	return changes, saveRuns(currentRuns)
}
