package tablefile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/sql/web"
	"github.com/sessionizer/sessionizer/internal/sql/web/webtest"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const (
	oneRow    = "sku,price\n1,5\n"
	twoRows   = oneRow + "2,6\n"
	threeRows = twoRows + "3,7\n"
)

// scene watches the file of one table, by a clock of its own.
type scene struct {
	*testing.T
	path  string
	plan  *plan.Plan
	files *Files
	log   testbed.Buffer
	room  Room // or nil
	now   time.Time
}

// newScene joins a path twice, by two keys. It does not read the file.
func newScene(t *testing.T, path string) *scene {
	t.Helper()
	query := fmt.Sprintf("SELECT p.price, q.sku FROM e JOIN '%s' p ON p.sku = e.s JOIN '%[1]s' q ON q.price = e.p", path)
	compiled, err := plan.Compile(plan.Request{Query: parse.Text{Origin: "query", SQL: query}})
	testbed.Must(t, err)

	s := &scene{T: t, path: path, plan: compiled, now: time.Now()}
	room := func(bytes, growth int64) error {
		if s.room == nil {
			return nil
		}
		return s.room(bytes, growth)
	}
	s.files = New(compiled, Options{Room: room, Log: slog.New(slog.NewTextHandler(&s.log, nil))})
	return s
}

func startScene(t *testing.T, path string) *scene {
	t.Helper()
	s := newScene(t, path)
	testbed.Must(t, s.files.Read(t.Context()))
	return s
}

// pass does what Watch does in a length of time.
func (s *scene) pass(length time.Duration) {
	for end := s.now.Add(length); s.now.Before(end); s.now = s.now.Add(lookInterval) {
		s.files.all[0].refresh(s.Context(), s.now)
	}
}

func (s *scene) write(content string) { testbed.Rewrite(s.T, s.path, content) }

// replace writes a new file, and renames it.
func (s *scene) replace(content string) {
	testbed.Rewrite(s.T, s.path+".new", content)
	testbed.Must(s, os.Rename(s.path+".new", s.path))
}

func (s *scene) expect(rows, warnings int) {
	s.Helper()
	for _, t := range s.plan.Tables {
		if got := t.Stats().Rows; got != rows {
			s.Fatalf("the table has %d rows, want %d; the log is\n%s", got, rows, s.log.String())
		}
	}
	if strings.Count(s.log.String(), "level=WARN") != warnings {
		s.Fatalf("want %d warnings; the log is\n%s", warnings, s.log.String())
	}
}

func TestAChangedFileIsReadAgain(t *testing.T) {
	s := startScene(t, testbed.File(t, "p.csv", oneRow))
	s.pass(time.Minute)
	if s.log.String() != "" {
		t.Errorf("an unchanged file gave %s", s.log.String())
	}

	s.write(threeRows)
	s.pass(2 * time.Second)
	s.expect(3, 0)
	s.replace(twoRows)
	s.pass(2 * time.Second)
	s.expect(2, 0)

	before, err := os.Stat(s.path)
	testbed.Must(t, err)
	testbed.Eventually(t, "the file system's clock has moved", func() bool {
		s.write(oneRow + ",,,\n")
		testbed.Must(t, os.Chtimes(s.path, time.Time{}, before.ModTime()))
		return stampOf(s.path).changed != s.files.all[0].inUse.changed
	})
	s.pass(2 * time.Second)
	s.expect(1, 0)
}

func TestASwapOfLinksAsInKubernetesIsSeen(t *testing.T) {
	folder := t.TempDir()
	swap := func(content string) {
		testbed.Must(t, os.Symlink(filepath.Dir(testbed.File(t, "p.csv", content)), folder+"/..new"))
		testbed.Must(t, os.Rename(folder+"/..new", folder+"/..data"))
	}
	swap(twoRows)
	testbed.Must(t, os.Symlink("..data/p.csv", folder+"/p.csv"))

	s := startScene(t, folder+"/p.csv")
	swap(oneRow)
	s.pass(2 * time.Second)
	s.expect(1, 0)
}

func TestAHalfWrittenFileIsNotUsed(t *testing.T) {
	s := startScene(t, testbed.File(t, "p.csv", twoRows))
	s.write(oneRow)
	s.pass(shrunkQuiet - time.Second)
	s.expect(2, 0)

	s.write(threeRows)
	s.room = func(int64, int64) error { // it is called while the file is being read
		s.room = nil
		s.write(threeRows + "4,8\n")
		return nil
	}
	s.pass(usualQuiet + lookInterval)
	if s.room != nil {
		t.Fatal("the file has not been read")
	}
	s.expect(2, 0)
	s.pass(2 * time.Second)
	s.expect(4, 0)
}

func TestAFileIsNotUsedWhileItsWriterHasItOpen(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of a writer")
	}
	s := startScene(t, testbed.File(t, "p.csv", oneRow))
	writer, err := os.Create(s.path)
	testbed.Must(t, err)
	_, err = writer.WriteString(twoRows)
	testbed.Must(t, err)
	s.pass(writerQuiet - time.Second)
	s.expect(1, 0)

	testbed.Must(t, writer.Close())
	s.pass(lookInterval)
	s.expect(2, 0)
}

func TestAFileThatNeverRestsGetsOneWarning(t *testing.T) {
	s := startScene(t, testbed.File(t, "p.csv", oneRow))
	for lines := range int(maxUnrest/lookInterval) + 10 {
		s.write(twoRows + strings.Repeat("\n", lines))
		s.pass(lookInterval)
	}
	s.expect(1, 1)
	s.pass(2 * time.Second)
	s.expect(2, 1)
	testbed.Mentions(t, s.log.String(), "it keeps changing", "can be used again")
}

func TestABadVersionLeavesTheLastGoodOneInUse(t *testing.T) {
	for want, spoil := range map[string]func(*scene){
		"no such file":           func(s *scene) { testbed.Must(s, os.Remove(s.path)) },
		"it is empty":            func(s *scene) { s.write("") },
		"it has no rows":         func(s *scene) { s.write("sku,price\n") },
		"did you mean prize?":    func(s *scene) { s.replace("sku,prize\n1,5\n") },
		"line 2 and line 3":      func(s *scene) { s.replace(oneRow + "2,5\n") }, // only the second join minds
		"line 3: it has 3 cells": func(s *scene) { s.replace(oneRow + "2,6,7\n") },
		"save the sheet as CSV":  func(s *scene) { s.replace("PK\x03\x04\x14\x00") },
	} {
		s := startScene(t, testbed.File(t, "p.csv", threeRows))
		readAt := s.files.Status()[0].ReadAt
		spoil(s)
		s.pass(3 * retryInterval)
		s.expect(3, 1)
		status := s.files.Status()[0]
		testbed.Mentions(t, fmt.Sprint(status.Problem), want, s.path)
		if status.ReadAt != readAt {
			t.Errorf("%s: the time of reading has moved", want)
		}

		s.replace(threeRows + "4,8\n")
		s.pass(2 * time.Second)
		s.expect(4, 1)
		testbed.Mentions(t, s.log.String(), "can be used again")
		if problem := s.files.Status()[0].Problem; problem != nil {
			t.Errorf("%s: the problem is still %v", want, problem)
		}
	}
}

func TestATableThatDoesNotFitIsRefusedEarlyAndTriedAgain(t *testing.T) {
	const rows = 60_000
	large := []byte("sku,price\n")
	for row := range rows {
		large = fmt.Appendf(large, "%030d,%[1]d\n", row)
	}

	s := startScene(t, testbed.File(t, "p.csv", oneRow))
	s.room = func(_, growth int64) error {
		if growth > roomStepBytes/2 {
			return errors.New("it does not fit")
		}
		return nil
	}
	s.replace(string(large))
	s.pass(retryInterval + 5*time.Second)
	s.expect(1, 1)

	_, cause, _ := strings.Cut(s.files.Status()[0].Problem.Error(), ": ")
	var read int
	if _, err := fmt.Sscanf(cause, "after %d rows, it does not fit", &read); err != nil || read > rows/2 {
		t.Errorf("the problem is %q", cause)
	}

	s.room = nil
	s.pass(retryInterval)
	s.expect(rows, 1)
}

func TestAStartWaitsForAQuietFileButNotForAMissingOne(t *testing.T) {
	s := newScene(t, testbed.File(t, "p.csv", oneRow))
	written := stampOf(s.path).since(time.Now())
	testbed.Must(t, s.files.ReadWhenQuiet(t.Context()))
	s.expect(1, 0)
	if quiet := s.files.Status()[0].ReadAt.Sub(written); quiet < usualQuiet {
		t.Errorf("the file was read after %s", quiet)
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	s.files.Watch(ended)
	testbed.Mentions(t, fmt.Sprint(newScene(t, s.path+".x").files.ReadWhenQuiet(ended)), "no such file")
}

func TestTheDatabaseOfGeoIPIsWatchedToo(t *testing.T) {
	database := func(country string) string {
		return string(webtest.Database(t, "Country", map[string]mmdbtype.Map{"192.0.2.0/24": webtest.Country(country)}))
	}
	s := &scene{T: t, path: testbed.File(t, "geo.mmdb", database("FR")), plan: &plan.Plan{GeoIP: &web.GeoIP{}}}
	s.files = New(s.plan, Options{GeoIPFile: s.path, Log: slog.New(slog.NewTextHandler(&s.log, nil))})
	testbed.Must(t, s.files.Read(t.Context()))

	for _, step := range []struct{ content, want string }{{"junk", "FR"}, {database("DE"), "DE"}} {
		s.replace(step.content)
		s.pass(2 * time.Second)
		s.expect(0, 1)
		if place, _ := s.plan.GeoIP.Locate(netip.MustParseAddr("192.0.2.1")); place.Country != step.want {
			t.Errorf("the country is %q, want %s", place.Country, step.want)
		}
	}
	testbed.Mentions(t, s.log.String(), "SESSIONIZER_GEOIP_FILE", "not a MaxMind-format database", "can be used again")
}

func TestARelativePathIsBesideTheQueryOrElseInTheWorkingDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	testbed.Must(t, os.Mkdir("q", 0o700))
	for _, path := range []string{"both.csv", "q/both.csv", "here.csv"} {
		testbed.Rewrite(t, path, oneRow)
	}
	for path, want := range map[string]string{
		"both.csv": "q/both.csv",
		"here.csv": "here.csv",
		"none.csv": "q/none.csv",
		"/x.csv":   "/x.csv",
	} {
		if got := Locate(path, "q/query.sql"); got != want || Locate(path, "") != path {
			t.Errorf("%s is at %s, want %s", path, got, want)
		}
	}
}
