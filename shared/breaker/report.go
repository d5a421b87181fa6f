package breaker

// Report is what an agent has to tell. The zero value only reads.
type Report struct {
	Reporter string `json:"reporter"`
	Seq      int64  `json:"seq"`   // rises with each report that has Counts
	Epoch    string `json:"epoch"` // of the steps' generations
	Steps    []Step `json:"steps,omitempty"`
}

// MaxSteps is how many partitions' steps one report should have, so that it holds Redis only briefly.
const MaxSteps = 100

// Step is a report's part for one breaker, applied in the order of its fields.
type Step struct {
	Name     Name      `json:"name"`
	Rules    Rules     `json:"rules"`
	Gen      int64     `json:"gen"` // of Counts and Forget
	Census   *Census   `json:"census,omitempty"`
	Counts   *Counts   `json:"counts,omitempty"`
	Verdicts []Verdict `json:"verdicts,omitempty"`
	Renew    []string  `json:"renew,omitempty"`
	Ask      string    `json:"ask,omitempty"`    // a trial's id; at most one in a report
	Forget   bool      `json:"forget,omitempty"` // close a partition's breaker, which nobody calls any more
}

// Census counts the partitions of an API that one agent has called lately. Redis sets
// an agent's failures aside if another's census proves that most partitions are well.
type Census struct {
	Well    int `json:"well"`
	Failing int `json:"failing"`
}

// keys are those that sync.lua expects after the boards'.
func (r Report) keys() []string {
	keys := []string{logKey, partitionLogKey, reporterKey + r.Reporter}
	for _, step := range r.Steps {
		if step.Name.OfPartition() {
			keys = append(keys, partitionKey+string(step.Name), reporterKey+r.Reporter+":"+string(step.Name))
		}
	}
	return keys
}
