package pass

// Gang is what launches need to know of the head's gang. A seat is a place in it that the queue keeps quota for.
type Gang struct {
	// HeadTags are for the next head, which starts a new gang. They lack [provider.TagGang], its name.
	HeadTags map[string]string
	// Outdated says that the head's gang still waits, and is no longer the one that is wanted.
	Outdated bool

	// Name and Size are the tags of the present gang's members. They are empty if there is none to join.
	Name, Size string
	// HasDriver says that the gang has a seat for the driver of the job that the cluster was made for.
	HasDriver bool
	// Vacant counts, by type, the workers whose seats are free, and Leaving those whose seats are about to be.
	Vacant, Leaving map[string]int
}
