package provider

import (
	"context"
	"io"
)

// Unsupported implements every method of [Provider] except those of [NodeProvider]. Inspect and Close succeed, and
// the others return [ErrUnsupported]. A provider that embeds it keeps compiling when the contract grows.
type Unsupported struct{}

func unsupported(what string) error { return Errorf(ErrUnsupported, "this provider cannot %s", what) }

// Inspect implements [Lifecycle]. It reports no problems and no resources.
func (Unsupported) Inspect(context.Context, Spec) (Inspection, error) { return Inspection{}, nil }

// Render implements [Lifecycle].
func (Unsupported) Render(context.Context, Spec) ([]byte, error) {
	return nil, unsupported("render a cluster")
}

// Bootstrap implements [Lifecycle].
func (Unsupported) Bootstrap(context.Context, Spec, BootstrapOptions) ([]Change, error) {
	return nil, unsupported("set up a cluster")
}

// Teardown implements [Lifecycle].
func (Unsupported) Teardown(context.Context, TeardownOptions) ([]Change, error) {
	return nil, unsupported("tear down a cluster")
}

// Diagnose implements [Lifecycle].
func (Unsupported) Diagnose(context.Context, Spec) (Diagnosis, error) {
	return Diagnosis{}, unsupported("check its access")
}

// Companions implements [Companions].
func (Unsupported) Companions(context.Context, []byte) ([]Companion, error) {
	return nil, unsupported("run companions")
}

// Restore implements [Companions].
func (Unsupported) Restore(context.Context, Spec) ([]Change, error) {
	return nil, unsupported("run companions")
}

// Exec implements [Access].
func (Unsupported) Exec(context.Context, ExecRequest) (int, error) {
	return 0, unsupported("run commands")
}

// Logs implements [Access].
func (Unsupported) Logs(context.Context, LogsRequest, io.Writer) error {
	return unsupported("read logs")
}

// Dial implements [Access].
func (Unsupported) Dial(context.Context, Target, int) (Conn, error) {
	return nil, unsupported("reach ports")
}

// ReadRecord implements [Store].
func (Unsupported) ReadRecord(context.Context) (Record, error) {
	return Record{}, unsupported("keep a record")
}

// SwapRecord implements [Store].
func (Unsupported) SwapRecord(context.Context, Record) (Record, error) {
	return Record{}, unsupported("keep a record")
}

// WatchRecord implements [Store].
func (Unsupported) WatchRecord(context.Context, func(Record)) error {
	return unsupported("keep a record")
}

// ReadStatus implements [Store].
func (Unsupported) ReadStatus(context.Context) ([]byte, error) {
	return nil, unsupported("keep a status")
}

// WriteStatus implements [Store].
func (Unsupported) WriteStatus(context.Context, []byte) error { return unsupported("keep a status") }

// Announce implements [Store].
func (Unsupported) Announce(context.Context, Notice) error { return unsupported("publish events") }

// Lead implements [Store].
func (Unsupported) Lead(context.Context, string, func(context.Context)) error {
	return unsupported("hold a lock")
}

// Leader implements [Store].
func (Unsupported) Leader(context.Context) (string, error) { return "", unsupported("hold a lock") }

// Token implements [Store].
func (Unsupported) Token(context.Context) (string, error) { return "", unsupported("keep a token") }

// Clusters implements [Store].
func (Unsupported) Clusters(context.Context) ([]ClusterInfo, error) {
	return nil, unsupported("list clusters")
}

// Close implements [Provider].
func (Unsupported) Close() error { return nil }

var errNoObjects = unsupported("manage custom objects")

// ApplyObjects implements [Objects].
func (Unsupported) ApplyObjects(context.Context, []byte, ObjectOptions) ([]Change, error) {
	return nil, errNoObjects
}

// GetObject implements [Objects].
func (Unsupported) GetObject(context.Context, ObjectRef) (Object, error) {
	return Object{}, errNoObjects
}

// ListObjects implements [Objects].
func (Unsupported) ListObjects(context.Context, string, string) ([]Object, error) {
	return nil, errNoObjects
}

// ScaleObject implements [Objects].
func (Unsupported) ScaleObject(context.Context, ObjectRef, string, int, ObjectOptions) error {
	return errNoObjects
}

// DeleteObject implements [Objects].
func (Unsupported) DeleteObject(context.Context, ObjectRef, ObjectOptions) error { return errNoObjects }
