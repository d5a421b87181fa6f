package wire

// Match is where a search found its text in a call.
type Match struct {
	In     string `json:"in" enum:"id,trace_id,url,request_body,response_body"`
	Before string `json:"before" doc:"The text just before it."`
	Text   string `json:"text"`
	After  string `json:"after"`
}
