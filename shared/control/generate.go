package control

//go:generate buf generate
