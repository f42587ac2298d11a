package plan

// wording remembers how the query writes its expressions, so that a plan can be explained in the query's own words.
type wording struct{}
