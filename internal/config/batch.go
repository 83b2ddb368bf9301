package config

// BatchID is the name by which a batch route's tags and exists refer to one id.
const BatchID = "id"

// A Batch caches the items of a reply one by one.
type Batch struct {
	// Param is the query parameter that lists the ids, with commas between them.
	Param string `yaml:"param" schema:"required"`
	// ID is the member that holds an item's id, in an array of items. Without it they are an object, by id.
	ID string `yaml:"id"`
	// Items is the member of the reply that holds them, if they are not the whole of it.
	Items string `yaml:"items"`
	Max   int    `yaml:"max"` // the most ids in one request
}

func (b *Batch) setDefaults() { b.Max = 200 }

func (b *Batch) check(r *report, path string) {
	r.require(b.Param != "", path+".param", "name the query parameter that lists the ids")
	r.require(b.Max >= 1 && b.Max <= 10_000, path+".max", "must be from 1 to 10000")
}
