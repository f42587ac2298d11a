package protobuf

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

// compile parses and links a file with protocompile alone, as a reference.
func compile(t testing.TB, source string) protoreflect.FileDescriptor {
	t.Helper()
	accessor := protocompile.SourceAccessorFromMap(map[string]string{"test.proto": source})
	compiler := &protocompile.Compiler{
		Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: accessor}),
	}
	files, err := compiler.Compile(t.Context(), "test.proto")
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return files[0]
}

func serialized(t testing.TB, source string) []byte {
	t.Helper()
	data, err := proto.Marshal(protodesc.ToFileDescriptorProto(compile(t, source)))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func inBase64(t testing.TB, source string) string {
	t.Helper()
	return base64.StdEncoding.EncodeToString(serialized(t, source))
}

const plain = proto3 + "message M { int32 a = 1; }"

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	for name, source := range map[string]string{
		"comments and CRLF": "\ufeff// A licence.\r\nsyntax = \"proto3\";\r\n" +
			"/* é */ message M {\r\n\tint32 a = 1; // why\r\n}\r\n// end",
		"no syntax": "message M { optional int32 a = 1; }",
		"base64":    inBase64(t, plain) + "\n",
		"a service": plain + `
			service S { rpc Call(M) returns (missing.Reply) { option (google.api.http) = { get: "/" }; } }`,
		"reserved": proto3 + `option go_package = "a/b";
			message M { reserved 2 to 5; reserved "b"; int32 a = 1 [deprecated = true]; }`,
		"Confluent's options": proto3 + `import "confluent/meta.proto"; option (confluent.file_meta) = { doc: "a" };
			message M {
				int32 a = 1 [(confluent.field_meta) = {
					params: [ { key: "connect.type", value: "int16" } ] tags: ["PII"]
				}];
			}`,
		"buf's options": proto3 + `import "buf/validate/validate.proto";
			message M {
				option (buf.validate.message).cel = { id: "a" };
				int32 a = 1 [(buf.validate.field).int32.gt = 0, (buf.validate.field).required = true];
			}`,
		"gogo's options": proto2 + `import weak "github.com/gogo/protobuf/gogoproto/gogo.proto";
			option (gogoproto.marshaler_all) = true;
			message M { optional int32 a = 1 [(gogoproto.nullable) = false, default = 3]; }`,
		"its own options": proto3 + `import "google/protobuf/descriptor.proto";
			extend google.protobuf.FieldOptions { bool secret = 5000; }
			message M {
				extend google.protobuf.MessageOptions { missing.Type topic = 5000; }
				int32 a = 1 [(secret) = true];
			}`,
		"a newer option": proto3 + `option php_generic_services = true;
			message M { int32 a = 1 [unheard_of = true]; }`,
	} {
		t.Run(name, func(t *testing.T) { codec.Expect(t, messageM(t, source), wire(1, 42), "*", `{"a":42}`) })
	}
}

func TestImportsDefineTypesAndBuiltInFilesWin(t *testing.T) {
	const shop = proto3 + `package x.shop; import "left.proto"; import "all.proto";
		import "confluent/types/decimal.proto"; import "google/protobuf/timestamp.proto";
		message M {
			Left l = 1; money.Money m = 2; .x.money.Unit u = 3;
			confluent.type.Decimal d = 4; google.protobuf.Timestamp t = 5;
		}`
	const left = proto3 + `package x; import "money.proto"; import "lost.proto";
		message Left { money.Money m = 1; } message Unused { Lost lost = 1; }`
	const money = proto3 + "package x.money; enum Unit { EUR = 0; } message Money { int64 cents = 1; Unit unit = 2; }"

	for name, source := range map[string]string{"text": money, "base64": inBase64(t, money)} {
		t.Run(name, func(t *testing.T) {
			m := messageM(t, shop,
				"left.proto", left,
				"all.proto", proto3+`import public "money.proto";`,
				"money.proto", source,
				"google/protobuf/timestamp.proto", proto3+"package google.protobuf; message Timestamp {}")
			data := wire(1, wire(1, wire(1, 1)), 2, wire(1, 2), 4, wire(1, "\x03"), 5, "")
			codec.Expect(t, m, data, "l.m.cents m u d t", `1 {"cents":2,"unit":"EUR"} "EUR" 3 "1970-01-01T00:00:00Z"`)
		})
	}
}

// The registry prints a map that it was given as a descriptor in this way.
const explicitEntries = proto3 + `package p;
	message M {
		repeated .p.M.TagsEntry tags = 1; repeated ByIdEntry byId = 2;
		message TagsEntry { option map_entry = true; string key = 1; string value = 2; }
		message ByIdEntry { option map_entry = true; int32 key = 1; Inner value = 2; }
		message Inner { optional int32 a = 1; }
	}`

func TestExplicitMapEntriesReadAsMaps(t *testing.T) {
	codec.Expect(t, messageM(t, explicitEntries), wire(1, wire(1, "k", 2, "v"), 2, wire(1, 7, 2, wire(1, 1))),
		"* tags.k", `{"tags":{"k":"v"},"byId":{"7":{"a":1}}} "v"`)
}

func TestAWrongFileSaysWhatIsWrong(t *testing.T) {
	for _, c := range []struct{ source, want string }{
		{"", "declares no message"},
		{proto3 + "enum E { A = 0; }", "declares no message"},
		{proto3 + "\nmessage M { int32 a 1; }", "test.proto:2:"},
		{`{"type":"record"}`, "syntax error"},
		{`edition = "1999"; message M {}`, "1999"},
		{proto3 + "message M { Lost a = 1; }", "the type Lost is not defined"},
		{proto3 + "message M { map<string, Lost> a = 1; }", "the type Lost is not defined"},
		{
			proto3 + `import "lost.proto"; message M { x.Lost a = 1; }`,
			"the type x.Lost is not defined, and the import lost.proto was not found",
		},
		{proto3 + `import "loop.proto"; message M { Loop a = 1; }`, "test.proto imports itself"},
		{proto3 + `import "wrong.proto"; message M {}`, "wrong.proto:1:"},
		{proto3 + "message M { int32 a = 1; int32 b = 1; }", "conflicting fields"},
		{proto3 + "message M {} message M {}", "already declared"},
		{strings.Repeat("message M {", 1000) + strings.Repeat("}", 1000), "nest"},
		{base64.StdEncoding.EncodeToString(wire(4, nestedMessages(1000))), "nest"},
	} {
		_, err := parse(c.source,
			"loop.proto", proto3+`import "test.proto"; message Loop { M m = 1; }`,
			"wrong.proto", "message {")
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80s gave %.200v, want %q", c.source, err, c.want)
		}
	}
}

func nestedMessages(levels int) []byte {
	descriptor := wire(1, "M")
	for range levels {
		descriptor = wire(1, "M", 3, descriptor)
	}
	return descriptor
}

func TestMessageIndexesChooseAMessage(t *testing.T) {
	const source = proto3 + `package p;
		message A { map<string, int32> m = 1; enum E { X = 0; } message B { message C {} } message D {} }
		enum F { Y = 0; } message G {}`
	text := mustParse(t, source)
	descriptor := mustParse(t, inBase64(t, source))
	explicit := mustParse(t, explicitEntries)
	for _, c := range []struct {
		file   *File
		prefix []int64
		want   string
	}{
		{text, []int64{0}, "p.A"},
		{text, []int64{1, 0}, "p.A"},
		{text, []int64{1, 1}, "p.G"},
		{text, []int64{2, 0, 1}, "p.A.D"},
		{text, []int64{3, 0, 0, 0}, "p.A.B.C"},
		{descriptor, []int64{2, 0, 2}, "p.A.D"},
		{explicit, []int64{2, 0, 2}, "p.M.Inner"},
		{text, nil, ""},
		{text, []int64{-1}, ""},
		{text, []int64{1}, ""},
		{text, []int64{1, 2}, ""},
		{text, []int64{1, -1}, ""},
		{text, []int64{1 << 62, 0, 0, 0, 0}, ""},
	} {
		var data []byte
		for _, n := range c.prefix {
			data = binary.AppendVarint(data, n)
		}
		schema, rest, err := c.file.Choose(append(data, 0xff))
		if (err != nil) != (c.want == "") {
			t.Errorf("%v gave the error %v, want %q", c.prefix, err, c.want)
		}
		if err != nil {
			continue
		}
		if name := schema.(*Message).Name; name != c.want || len(rest) != 1 {
			t.Errorf("%v gave %s and left %q, want %s", c.prefix, name, rest, c.want)
		}
	}
}

func TestTheRootsAreTheMessagesThatNoOtherUses(t *testing.T) {
	for _, c := range []struct{ source, roots, first string }{
		{"message Part {} message Whole { Part p = 1; }", "Whole", "Whole"},
		{"message Part {} message Whole { map<string, Part> p = 1; } message B {}", "Whole B", "Whole"},
		{"message Tree { Tree left = 1; }", "Tree", "Tree"},
		{
			"message Part {} message Tree { Part p = 1; map<string, Tree> m = 2; message In { Tree t = 1; } }",
			"Tree",
			"Tree",
		},
		{"message A { B b = 1; } message B { A a = 1; }", "", "A"},
	} {
		f := mustParse(t, proto3+c.source)
		if roots := strings.Join(f.Roots(), " "); roots != c.roots {
			t.Errorf("%s has the roots %q, want %q", c.source, roots, c.roots)
		}
		if m, err := f.Message(""); err != nil || m.Name != c.first {
			t.Errorf("%s has the default message %v, %v, want %s", c.source, m, err, c.first)
		}
	}
}

func TestAMessageIsFoundByItsFullOrShortName(t *testing.T) {
	f := mustParse(t, proto3+`package a.b; import "other.proto";
		message View { message Click {} message Inner {} } message Click {}`,
		"other.proto", proto3+"package o; message Sound {} message Broken { Lost lost = 1; }")
	for name, want := range map[string]string{
		"a.b.Click":  "a.b.Click",
		".a.b.Click": "a.b.Click",
		"Click":      "a.b.Click",
		"View.Click": "a.b.View.Click",
		"Inner":      "a.b.View.Inner",
		"o.Sound":    "o.Sound",
	} {
		if m, err := f.Message(name); err != nil || m.Name != want {
			t.Errorf("%s gave %v, %v, want %s", name, m, err, want)
		}
	}
	for name, want := range map[string]string{
		"lick":     "name one of a.b.View, a.b.Click, a.b.View.Click",
		"o.Broken": "the type Lost is not defined",
	} {
		if _, err := f.Message(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", name, err, want)
		}
	}
}

func TestTypesMayRecurOrDouble(t *testing.T) {
	source := proto3 + "message M { M self = 1; D100 d = 2; } message D0 {}"
	for i := range 100 {
		source += fmt.Sprintf("message D%d { D%d a = 1; D%[2]d b = 2; }", i+1, i)
	}
	if members := messageM(t, source).Type().Members; members[0].Type != nil || !members[1].Type.IsObject() {
		t.Errorf("the members are %v", members)
	}
}

func TestAWideOneofTakesLittleMemory(t *testing.T) {
	var source strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&source, "bool f%d = %[1]d;", i+1)
	}
	var m *Message
	size := formattest.AllocatedBytes(func() { m = messageM(t, proto3+"message M { oneof o {"+source.String()+"} }") })
	if size > 32<<20 {
		t.Errorf("it took %d bytes", size)
	}
	codec.Expect(t, m, wire(1, 1, 3000, 1), "f1 f3000", "null true")
}
