package redis_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestARotatedPasswordCountsFromTheNextConnection(t *testing.T) {
	const punctuated = "hunter2/@%"
	s := testbed.StartRedis(t, nil)
	s.Do("acl", "setuser", "ada", "on", ">"+punctuated, "~*", "+@all")
	password := testbed.File(t, "password", "old\n")
	url := testbed.File(t, "url", "redis://ada:old@"+s.Address()+"\n")
	inFile := open(t, "redis://ada:overridden@"+s.Address(), "REDIS_PASSWORD_FILE="+password)
	inURL := open(t, "", "REDIS_URL_FILE="+url)
	fails(t, inFile.Probe(t.Context(), prefix), fatal, "SESSIONIZER_REDIS_PASSWORD")
	fails(t, inURL.Probe(t.Context(), prefix), fatal, "WRONGPASS")

	testbed.Rewrite(t, password, punctuated+"\n")
	testbed.Rewrite(t, url, "redis://ada:hunter2%2F%40%25@"+s.Address()+"\n")
	testbed.Must(t, inFile.Probe(t.Context(), prefix))
	testbed.Must(t, inURL.Probe(t.Context(), prefix))
}

func TestRotatedCertificatesCountFromTheNextConnection(t *testing.T) {
	next := testbed.NewCertificate(t)
	mount := testbed.NewMount(t, testbed.NewCertificate(t))
	db := open(t, "rediss://"+testbed.StartRedis(t, next).Address(), mount.Settings("REDIS")...)
	fails(t, db.Probe(t.Context(), prefix), fatal, "REDIS_CA_FILE")
	mount.Swap(next)
	retryUntilDone(t, func() error {
		_, err := db.Get(t.Context(), []string{prefix + "absent"})
		return err
	})
}
