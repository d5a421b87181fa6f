package web_test

// rule is what a route does for someone whose role is over one owner's APIs.
type rule int

const (
	open     rule = iota // needs no sign-in
	shared               // shows nothing of any one call, so it is for every viewer
	listed               // shows the caller's own things, and leaves out the rest
	aimed                // names one thing, and is refused unless that is the caller's
	global               // needs the role over the whole installation
	filtered             // as aimed, and without its filter as listed
)

// probe is a request to a route. Its {api}, {call}, {preview} and so on stand for one owner's.
type probe struct {
	rule        rule
	query, body string
	always      string // the part of the query that is no filter
}

// restRoutes has a line for each route under /api/v1. One that is new to ops is global until it uses ops/scope.go.
var restRoutes = map[string]probe{
	"GET /calls":              {rule: filtered, query: "api={api}"},
	"GET /calls/{id}":         {rule: aimed},
	"POST /calls/{id}/retry":  {rule: aimed, body: `{"jq": ".n = 1", "dry_run": true}`},
	"POST /calls/{id}/cancel": {rule: aimed},
	"GET /undelivered":        {rule: filtered, query: "api={api}"},

	"POST /bulk-retries":           {rule: aimed, body: `{"preview": "{preview}"}`},
	"GET /bulk-retries":            {rule: listed},
	"GET /bulk-retries/{id}":       {rule: aimed},
	"GET /bulk-retries/{id}/calls": {rule: aimed},
	"DELETE /bulk-retries/{id}":    {rule: aimed},
	"POST /bulk-cancels":           {rule: aimed, body: `{"api": "{api}", "dry_run": true}`},
	"GET /bulk-cancels":            {rule: shared},
	"GET /bulk-cancels/{id}":       {rule: aimed},
	"GET /bulk-cancels/{id}/calls": {rule: aimed},
	"DELETE /bulk-cancels/{id}":    {rule: aimed},

	"GET /apis":                   {rule: shared},
	"GET /apis/{name}":            {rule: shared},
	"GET /apis/{name}/series":     {rule: shared},
	"GET /apis/{name}/timeline":   {rule: shared},
	"GET /apis/{name}/endpoints":  {rule: shared},
	"GET /apis/{name}/partitions": {rule: aimed},
	"POST /apis/{name}/breaker":   {rule: aimed, body: `{"state": "closed"}`},
	"POST /apis/{name}/pause":     {rule: aimed},
	"POST /apis/{name}/resume":    {rule: aimed},
	"GET /unlisted":               {rule: shared},
	"GET /incidents":              {rule: shared},
	"GET /incidents/{id}":         {rule: shared},
	"GET /usage":                  {rule: filtered, query: "api={api}", always: "by=label:customer"},
	"GET /report":                 {rule: shared},
	"GET /agents":                 {rule: shared},
	"GET /suggestions":            {rule: shared},
	"POST /policy-checks":         {rule: aimed, body: `{"policy": "owner: {owner}"}`},
	"GET /status":                 {rule: shared},

	"GET /audit":                    {rule: listed},
	"GET /me":                       {rule: shared},
	"GET /tokens":                   {rule: listed},
	"POST /tokens":                  {rule: aimed, body: `{"name": "minted", "owners": ["{owner}"]}`},
	"DELETE /tokens/{name}":         {rule: aimed},
	"POST /tokens/{name}/reinstate": {rule: global},
	"GET /restore":                  {rule: shared},
	"POST /restore/release":         {rule: global, body: `{"id": "{call}"}`},
	"POST /erasures":                {rule: listed, body: `{"value": "ada@example.com", "dry_run": true, "note": "OURS"}`},
	"GET /erasures":                 {rule: listed},
	"GET /erasures/{id}":            {rule: aimed},
}

var consoleRoutes = map[string]probe{
	"GET /static/{file}": {rule: open},
	"GET /login":         {rule: open},
	"POST /login":        {rule: open},
	"POST /logout":       {rule: open},

	"/":                                  {rule: shared},
	"GET /{$}":                           {rule: shared, query: "apis=all"},
	"GET /agents":                        {rule: shared},
	"GET /incidents":                     {rule: shared},
	"GET /incidents/{id}":                {rule: shared},
	"GET /usage":                         {rule: filtered, query: "api={api}", always: "by=label:customer"},
	"GET /suggest":                       {rule: shared},
	"GET /apis/{name}":                   {rule: shared},
	"POST /apis/{name}/pause":            {rule: aimed},
	"POST /apis/{name}/resume":           {rule: aimed},
	"POST /apis/{name}/breaker":          {rule: aimed, body: "state=closed"},
	"POST /apis/{name}/partitions/{act}": {rule: aimed, body: "partition=7"},

	"GET /calls":                   {rule: filtered, query: "api={api}"},
	"GET /calls/{id}":              {rule: aimed},
	"POST /calls/{id}/retry":       {rule: aimed},
	"POST /calls/{id}/cancel":      {rule: aimed},
	"GET /calls/{id}/fix":          {rule: aimed},
	"POST /calls/{id}/fix/preview": {rule: aimed, body: "jq=.n%3D1"},
	"POST /calls/{id}/fix":         {rule: aimed, body: "jq=.n%3D1"},
	"GET /undelivered":             {rule: filtered, query: "api={api}"},

	"GET /bulk-retries":            {rule: listed},
	"GET /bulk-retries/new":        {rule: aimed, query: "api={api}"},
	"POST /bulk-retries":           {rule: aimed, body: "preview={preview}"},
	"GET /bulk-retries/{id}":       {rule: aimed},
	"POST /bulk-retries/{id}/stop": {rule: aimed},
	"GET /bulk-retries/fix":        {rule: filtered, query: "api={api}"},
	"POST /bulk-retries/fix":       {rule: filtered, query: "api={api}", body: "jq=.who%2B%3D%221%22"},
	"GET /bulk-cancels":            {rule: listed},
	"GET /bulk-cancels/new":        {rule: aimed, query: "api={api}"},
	"POST /bulk-cancels":           {rule: aimed, body: "preview={preview}"},
	"GET /bulk-cancels/{id}":       {rule: aimed},
	"POST /bulk-cancels/{id}/stop": {rule: aimed},

	"GET /audit":                    {rule: listed},
	"GET /restore":                  {rule: shared},
	"POST /restore/release":         {rule: global, body: "id={call}"},
	"POST /tokens/{name}/reinstate": {rule: global},
	"GET /erasures":                 {rule: listed},
	"POST /erasures":                {rule: listed, body: "value=ada@example.com&note=OURS"},
	"GET /erasures/{id}":            {rule: aimed},
}
