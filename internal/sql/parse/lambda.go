package parse

import "strings"

// maxLambdaNesting bounds the lambdas that stand inside each other.
const maxLambdaNesting = 16

// MisplacedArrow is the message for an arrow that begins no lambda, or a lambda that stands where none can.
const MisplacedArrow = "a lambda stands only in list_filter and list_transform; " +
	"for a member of an object write a.b, and of JSON in a string, parse_json(s).b"

// atLambda reports whether one of x ->, (x, i) -> and lambda x, i: comes next.
func (p *parser) atLambda() bool {
	switch {
	case p.peek(0).is("("):
		end := p.afterNames(1)
		return end > 1 && p.peek(end).is(")") && p.peek(end+1).is("->")
	case p.peek(0).is("LAMBDA") && p.peek(1).isName():
		return p.peek(p.afterNames(1)).is(":")
	}
	return p.peek(0).isName() && p.peek(1).is("->")
}

// afterNames returns the distance of the token that follows a list of names, which begins at the given distance.
func (p *parser) afterNames(ahead int) int {
	if !p.peek(ahead).isName() {
		return ahead
	}
	for p.peek(ahead+1).is(",") && p.peek(ahead+2).isName() {
		ahead += 2
	}
	return ahead + 1
}

// lambda parses a lambda, and turns the names in its body that mean its parameters into nodes of KindParameter.
func (p *parser) lambda() *Node {
	start := p.peek(0).at
	var parameters []*Node
	switch {
	case p.accept("("):
		parameters = p.parameters()
		p.accept(")", "->")
	case p.peek(1).is("->"):
		parameters = p.parameters()
		p.expect("->")
	default:
		p.expect("LAMBDA")
		parameters = p.parameters()
		p.expect(":")
	}

	body := p.expression()
	nesting := 0
	Walk([]*Node{body}, func(n *Node) {
		nesting = max(nesting, n.lambdaNesting)
		resolveParameter(n, parameters)
	})
	if nesting == maxLambdaNesting {
		Fail(start, "lambdas nest up to %d deep", maxLambdaNesting)
	}
	return NewNode(Node{
		Kind:          KindLambda,
		At:            p.since(start),
		NameAt:        start,
		Args:          append(parameters, body),
		lambdaNesting: nesting + 1,
	})
}

func (p *parser) parameters() (parameters []*Node) {
	p.commaSeparated(func() {
		name := p.identifier()
		parameter := &Node{Kind: KindParameter, At: name.At, Name: name.Name, NameAt: name.At}
		switch {
		case len(parameters) == 2:
			Fail(name.At, "a lambda takes the element, and perhaps its index, as in (x, i) -> x * i")
		case len(parameters) == 1 && strings.EqualFold(parameters[0].Name, name.Name):
			Fail(name.At, "two parameters are named %s", name.Name)
		}
		parameters = append(parameters, parameter)
	})
	return parameters
}

// resolveParameter rewrites a name that starts with one of a lambda's parameters. Without quotes, it does so in any
// case. The lambdas inside have taken their own parameters by then, which is how those hide the outer ones.
func resolveParameter(n *Node, parameters []*Node) {
	if n.Kind != KindName {
		return
	}
	for _, parameter := range parameters {
		name := n.Path[0].Name
		if name != parameter.Name && (n.Quoted || !strings.EqualFold(name, parameter.Name)) {
			continue
		}

		use := &Node{Kind: KindParameter, At: n.At, Name: parameter.Name, NameAt: n.At}
		if len(n.Path) > 1 {
			use = NewNode(Node{Kind: KindPath, At: n.At, NameAt: n.At, Path: n.Path[1:], Args: []*Node{use}})
		}
		*n = *use
		return
	}
}

// Lambda returns the parameters and the body of a node of KindLambda.
func (n *Node) Lambda() (parameters []*Node, body *Node) {
	last := len(n.Args) - 1
	return n.Args[:last], n.Args[last]
}
