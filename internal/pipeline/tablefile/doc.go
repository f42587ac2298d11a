// Package tablefile fills a query's tables from files, and keeps them up to date. It does the same for the database of
// geoip, and lets a file stand in for a table's topic.
//
// A file is read whole into contents that no lookup sees, and those replace the old ones only if all went well and the
// file did not change meanwhile. So a lookup sees one good version of a file, and never a part of one.
package tablefile
