package redirect

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// table holds all our rules, for IPv4 and IPv6 alike, and nobody else's.
var table = &nftables.Table{Family: nftables.TableFamilyINet, Name: "outrigger"}

// install replaces the table in one transaction, so no connection meets half a rule set.
func install(r rules) error {
	conn := &nftables.Conn{}
	dropTable(conn)
	conn.AddTable(table)
	chain := conn.AddChain(&nftables.Chain{
		Table:    table,
		Name:     "output",
		Type:     nftables.ChainTypeNAT,
		Hooknum:  nftables.ChainHookOutput,
		Priority: nftables.ChainPriorityNATDest,
	})
	add := func(parts ...[]expr.Any) {
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: slices.Concat(parts...)})
	}
	tcp := meta(expr.MetaKeyL4PROTO, unix.IPPROTO_TCP)
	leave := []expr.Any{&expr.Verdict{Kind: expr.VerdictReturn}}
	turn := []expr.Any{
		&expr.Immediate{Register: 1, Data: binary.BigEndian.AppendUint16(nil, r.toPort)},
		&expr.Redir{RegisterProtoMin: 1},
	}

	add(meta(expr.MetaKeySKUID, binary.NativeEndian.AppendUint32(nil, r.agentUID)...), leave)
	for _, prefix := range r.exemptRanges {
		add(toRange(prefix), leave)
	}
	for _, port := range r.exemptPorts {
		add(tcp, toPort(port), leave)
	}
	for _, port := range r.ports {
		add(tcp, toPort(port), turn)
	}
	if len(r.ports) == 0 {
		add(tcp, turn)
	}
	return commit(conn, "install")
}

func remove() error {
	conn := &nftables.Conn{}
	dropTable(conn)
	return commit(conn, "remove")
}

// dropTable adds the table first, because deleting an absent one is an error.
func dropTable(conn *nftables.Conn) {
	conn.AddTable(table)
	conn.DelTable(table)
}

func commit(conn *nftables.Conn, verb string) error {
	switch err := conn.Flush(); {
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%s redirect rules (run as root, or with CAP_NET_ADMIN): %w", verb, err)
	case err != nil:
		return fmt.Errorf("%s redirect rules (needs Linux 5.2 or later with nftables): %w", verb, err)
	}
	return nil
}

func meta(key expr.MetaKey, value ...byte) []expr.Any {
	return []expr.Any{&expr.Meta{Key: key, Register: 1}, equals(value)}
}

func toPort(port uint16) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: 2, Len: 2},
		equals(binary.BigEndian.AppendUint16(nil, port)),
	}
}

func toRange(prefix netip.Prefix) []expr.Any {
	family, offset := byte(unix.NFPROTO_IPV6), uint32(24)
	if prefix.Addr().Is4() {
		family, offset = unix.NFPROTO_IPV4, 16
	}
	network := prefix.Masked().Addr().AsSlice()
	size := uint32(len(network))
	return append(meta(expr.MetaKeyNFPROTO, family),
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: size},
		&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: size, Mask: net.CIDRMask(prefix.Bits(), 8*len(network)), Xor: make([]byte, size)},
		equals(network),
	)
}

func equals(value []byte) expr.Any { return &expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: value} }
