package selftest

import (
	"os"
	"testing"

	"github.com/plumbline/plumbline/e2e/cli"
)

// asPlumbline makes the test binary a plumbline whose specs are the specimens.
const asPlumbline = "SELFTEST_AS_PLUMBLINE"

func TestMain(m *testing.M) {
	if os.Getenv(asPlumbline) != "" {
		registerSpecimens()
		registerDeclarations()
		registerGuests()
		registerDiskUsers()
		registerPrey()
		registerImpatient()
		registerCrashes()
		registerClockUsers()
		registerFailingGuests()
		if os.Getenv(asPlumbline) != asSuite {
			cli.Main()
		}
	} else {
		registerWorld()
	}
	m.Run()
}

func needsCluster(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("needs a real cluster")
	}
}
