// Package cidr reads the address ranges of a flag.
package cidr

import (
	"fmt"
	"net/netip"
	"strings"
)

// List is some ranges of addresses.
type List []netip.Prefix

// Add reads ranges and single addresses, separated by commas.
func (l *List) Add(text string) error {
	for value := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' }) {
		value = strings.TrimSpace(value)
		if address, err := netip.ParseAddr(value); err == nil {
			*l = append(*l, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		} else if prefix, err := netip.ParsePrefix(value); err == nil {
			*l = append(*l, prefix)
		} else {
			return fmt.Errorf("%q is not an address or a range such as 10.0.0.0/24", value)
		}
	}
	return nil
}
