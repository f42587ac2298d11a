// Package format holds what all record formats share: the fields that a query reads, the types that a schema
// declares, and the interfaces of readers and encoders.
//
// A Selection is the tree of paths that a query needs. A Reader validates one key or value and stores the selected
// values in a Row. The text of those values may point into the record or into the Row, so a caller must copy what it
// keeps before it reads the next record. Objects and arrays are compact JSON text, whatever the record's format.
//
// Results are a batch of typed columns. An Encoder turns a batch into Records, straight from the columns or by
// walking through each result as a Datum.
//
// The packages json, avro and protobuf implement Reader and Encoder. Package decode chooses a Reader for each record
// and builds Arrow batches. A file with named columns is read by a RowReader instead, which the packages csv, parquet
// and recordfile implement, and package rowfile chooses.
package format
