// Package web reads what a web request says of its visitor: the user agent, the URL and the referrer, and the IP
// address. The SQL functions of the same subjects, in package expr, are thin wrappers around it.
//
// Any text is a valid argument, whatever its length or encoding. A result may share memory with its argument.
//
// Every list and trie is built at its first use, so a query that calls none of these functions pays for none.
package web
