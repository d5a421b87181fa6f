// Package reference has the tests that draw pages of docs/reference from the source's constants, and that check the manual's links.
//
// A constant is listed among the limits by a line of its comment that starts with "Limit:".
// A name's meaning is the comment at the end of its line.
package reference
