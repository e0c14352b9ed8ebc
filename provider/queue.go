package provider

// The tags of nodes and drivers that go through a queue. The caller sets them.
const (
	// TagQueue has the [Shape.Queue] with which a node was created.
	TagQueue = ReservedPrefix + "queue"
	// TagGang has the same value on all nodes and drivers that a queue must admit together, and TagGangSize has their
	// number. None is admitted before all exist. A later one takes the place of one of its type that has gone, and
	// needs no new admission. They must have the same queue, and at most [MaxGangTypes] types.
	TagGang     = ReservedPrefix + "gang"
	TagGangSize = ReservedPrefix + "gang-size"
)

// MaxGangTypes is the most node types in one gang, with the head's and the driver's.
const MaxGangTypes = 8

// The faults of a node that a queue has not admitted.
const (
	// Queued means that the node waits for its turn. The fault is Retrying until the queue has given a reason.
	Queued FaultKind = "queued"
	// Inadmissible means that the queue, as it is set up now, will never admit the node.
	Inadmissible FaultKind = "inadmissible"
)

// InQueue reports whether a queue holds the node back.
func (n Node) InQueue() bool {
	return n.State == Pending && n.Fault != nil && (n.Fault.Kind == Queued || n.Fault.Kind == Inadmissible)
}
