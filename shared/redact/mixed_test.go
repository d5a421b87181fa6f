package redact

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// pieces are what the scanners look for, whole and broken.
var pieces = append(strings.Fields(`{ } [ ] [[ , : " ' \ \" \u00 \n = => & &amp; &lt; &#x % %2 %22 %3D + < </ > /> <![CDATA[ ]]> <!-- ? ; ^ / . ! - _
	:// @ {" ": "name" "value" <name> </name> <value> </value> name= value= password cvv key code card number sid 987 4242 é
	Bearer bearer Basic -----BEGIN PRIVATE -----END /hooks/catch/ /bot1: eyJhIjoxfQeyJhIjoxfQ SG. 00D5g000004Abcd [REDACTED]`),
	" ", "\n", visa, stripeKey, filler)

// Whatever surrounds them, a card number and a token go, nothing panics, and JSON stays JSON.
func TestMixedPieces(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	mix := func() string {
		var text strings.Builder
		for range random.IntN(14) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	r := new(Redactor)
	for range 3000 {
		r.Reset([]string{"é"})
		text := mix() + " 5555555555554444 " + mix()
		for _, contentType := range []string{"text/plain", formType} {
			require.NotContains(t, cleaned(r, contentType, text), "5555555555554444", text)
			body, _ := r.Body(nil, []byte(mix()), typed(contentType), 40)
			r.Values(body, true)
		}
		r.Values(r.URL(r.Header(nil, http.Header{"Sec-Websocket-Protocol": {mix()}, "Link": {mix()}}), mix(), false), false)

		object, err := json.Marshal(map[string]string{mix(): mix(), "name": mix(), "value": mix() + " gh" + "p_" + hexFiller + " " + mix()})
		require.NoError(t, err)
		got := cleaned(r, jsonType, string(object))
		require.True(t, json.Valid([]byte(got)), "%s gave %s", object, got)
		require.NotContains(t, got, hexFiller, string(object))
	}
}
