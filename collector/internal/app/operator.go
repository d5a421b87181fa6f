package app

type operatorOptions struct{}

type operatorParts struct{}

func (p *parts) wireOperator() error { return nil }
