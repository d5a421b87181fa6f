package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Selector names one part of a request, in its clean spelling: "host", or "header:X-Shop".
type Selector string

// RequestPart is where in a request a selector looks.
type RequestPart string

const (
	FromHost       RequestPart = "host"
	FromURL        RequestPart = "url"
	FromCredential RequestPart = "credential"
	FromHeader     RequestPart = "header"
	FromQuery      RequestPart = "query"
	FromPath       RequestPart = "path"
	FromJSON       RequestPart = "json"
)

// Parts returns the source, and the name, segment number or path that follows it.
func (s Selector) Parts() (RequestPart, string) {
	source, argument, _ := strings.Cut(string(s), ":")
	return RequestPart(source), argument
}

// SelectsFromBody reports whether the API's partition or order key needs the start of a request's body.
func (a *API) SelectsFromBody() bool {
	inBody := func(s Selector) bool { return strings.HasPrefix(string(s), string(FromJSON)) }
	return slices.ContainsFunc(a.PartitionBy, inBody) || slices.ContainsFunc(a.Retry.OrderBy, inBody)
}

const selectorForms = "write host, url, credential, header:NAME, query:NAME, path:N or json:PATH"

var (
	jsonPath   = shaped(`^[\pL\pN_$-]+(\.[\pL\pN_$-]+)*$`, "is not a path in a JSON body; write it like json:order.id or json:items.0.sku")
	queryName  = shaped(`^[^\s=&?#]+$`, "does not name one parameter; write it like query:shop")
	arrayIndex = regexp.MustCompile(`\[(\d+)\]`)
)

func selector(text string) (string, error) {
	word, argument, _ := strings.Cut(text, ":")
	source, argument := RequestPart(strings.ToLower(strings.TrimSpace(word))), strings.TrimSpace(argument)
	var err error
	switch source {
	case FromHost, FromURL, FromCredential:
		if argument != "" {
			return "", fmt.Errorf("takes nothing after its name; write %s", source)
		}
		return string(source), nil
	case FromHeader:
		if argument, err = headerName(argument); err != nil {
			err = errors.New("does not name one header; write it like header:X-Shop-Id")
		}
	case FromQuery:
		argument, err = queryName(argument)
	case FromPath:
		segment, _ := strconv.Atoi(argument) // what is no number is 0
		if argument = strconv.Itoa(segment); segment < 1 {
			err = errors.New("does not number a segment; they count from 1, so path:2 is 7 in /shops/7/orders")
		}
	case FromJSON:
		argument, err = jsonPath(strings.TrimPrefix(strings.TrimPrefix(arrayIndex.ReplaceAllString(argument, ".$1"), "$."), "."))
	default:
		err = errors.New("is not a selector; " + selectorForms)
	}
	return string(source) + ":" + argument, err
}

// checkSelectors refuses what would mix up accounts, or promise an order that nothing keeps.
func (r *reader) checkSelectors(api *API, key string) {
	for _, s := range api.PartitionBy {
		source, name := s.Parts()
		if source == FromCredential && len(api.Retry.RefreshHeaders) > 0 || source == FromHeader && slices.Contains(api.Retry.RefreshHeaders, name) {
			r.fail(key+".retry.refresh_headers", "cannot be used beside partition_by: [%s], since a header that is refreshed cannot tell accounts apart; "+
				"partition by something that lasts, such as host or an account's id", s)
		}
	}
	if len(api.Retry.OrderBy) > 0 && api.Retry.Mode == Manual {
		r.fail(key+".retry.order_by", "needs a queue to keep calls in order; set retry.mode to fail_and_queue or accept_and_queue")
	}
	if api.Limit.Rate == 0 && api.Limit.Burst > 0 {
		r.warn(key+".limit.burst", "does nothing without limit.rate")
	}
}
