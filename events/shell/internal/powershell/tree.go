// Package powershell parses PowerShell as far as is needed to tell which commands a script runs, and with what
// arguments. The tree leaves out what only decides whether or how often they run: operators have no precedence, and
// all conditions and loops but foreach are one kind of node. Classes, enums and workflows are not parsed.
package powershell

// A Node is a statement or an expression: one of the pointer types in this file.
type Node interface{ node() }

type (
	// Block is statements in braces, or a whole script.
	Block struct {
		Parameters []Parameter
		Statements []Node
	}
	// Group is statements in ( ), $( ) or @( ), whose output is its value.
	Group struct{ Statements []Node }
	// Chain is pipelines joined by && and ||.
	Chain struct{ Links []Link }
	// Pipeline is commands joined by |. The first may be an expression.
	Pipeline struct{ Stages []Stage }
	// Command is a call of a cmdlet, function, script or program.
	Command struct {
		Name      Node
		Arguments []Node
	}
	// Option is an argument such as -Force or -Path:value. Its name has the dash, and Value is nil without a colon.
	Option struct {
		Name  string
		Value Node
	}
	// Assignment sets a variable, an element or a property. Operator is "=", "+=" or the like.
	Assignment struct {
		Target   Node
		Operator string
		Value    Node
	}
	// Control is if, switch, for, while, do or trap: each of Conditions runs, and each of Bodies may.
	Control struct {
		Conditions []Node
		Bodies     []*Block
	}
	// Try is a try statement. Finally may be nil.
	Try struct {
		Body, Finally *Block
		Catches       []*Block
	}
	// ForEach is the foreach statement.
	ForEach struct {
		Variable string
		In       Node
		Body     *Block
	}
	// Function defines a function or a filter.
	Function struct {
		Name string
		Body *Block
	}

	// Text is a string without variables, a bare word or a number.
	Text struct{ Value string }
	// Template is a string or a word with variables or subexpressions in it.
	Template struct{ Parts []Node }
	// Variable is $Name, or with Splat @Name. The name has its scope or drive, as in env:PATH.
	Variable struct {
		Name  string
		Splat bool
	}
	// List is values separated by commas.
	List struct{ Items []Node }
	// Table is a hash table. A key and its value have the same index.
	Table struct{ Keys, Values []Node }
	// Type is [Name], and with a Value a cast.
	Type struct {
		Name  string
		Value Node
	}
	// Member is a property or, with Call, a call of a method. Name is empty if it is computed.
	Member struct {
		Of        Node
		Name      string
		Call      bool
		Arguments []Node
	}
	// Index is Of[At].
	Index struct{ Of, At Node }
	// Operation is operands with lower-cased operators between them. A unary operator has nil before it.
	Operation struct {
		Operands  []Node
		Operators []string
	}
)

// Parameter is one that a script block or a function declares. Default may be nil.
type Parameter struct {
	Name    string
	Default Node
}

// Link is a pipeline in a [Chain]. AfterFailure says that || stands before it.
type Link struct {
	Pipeline     Node
	AfterFailure bool
}

// Stage is a command or an expression in a [Pipeline], with the files that its streams go to.
type Stage struct {
	Node         Node
	Redirections []Redirection
}

// Redirection sends a stream to a file. Output says that it is standard output, or all streams.
type Redirection struct {
	File            Node
	Output, Appends bool
}

func (*Block) node()      {}
func (*Group) node()      {}
func (*Chain) node()      {}
func (*Pipeline) node()   {}
func (*Command) node()    {}
func (*Option) node()     {}
func (*Assignment) node() {}
func (*Control) node()    {}
func (*Try) node()        {}
func (*ForEach) node()    {}
func (*Function) node()   {}
func (*Text) node()       {}
func (*Template) node()   {}
func (*Variable) node()   {}
func (*List) node()       {}
func (*Table) node()      {}
func (*Type) node()       {}
func (*Member) node()     {}
func (*Index) node()      {}
func (*Operation) node()  {}
