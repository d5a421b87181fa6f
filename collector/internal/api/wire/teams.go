package wire

// TeamFile is an included policy file that is broken or missing.
type TeamFile struct {
	File  string `json:"file"`
	Owner string `json:"owner" doc:"Empty if that cannot be told."`
	Kept  bool   `json:"kept" doc:"Its last good version is in force."`
	Error string `json:"error"`
}

// Headline says what has come of it.
func (f TeamFile) Headline() string {
	whose := "A team's policy file"
	if f.Owner != "" {
		whose = "The policy file of " + f.Owner
	}
	if f.Kept {
		return whose + " was refused, so its last good version is in force"
	}
	return whose + " was refused, so none of its APIs is listed"
}
