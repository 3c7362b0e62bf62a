package cloud

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestConfigSurvivesItsAnnotation(t *testing.T) {
	g := NewWithT(t)
	class := &metav1.ObjectMeta{}
	g.Expect(ConfigOf(class)).To(BeZero())

	var config Config
	larger := Reservation{ID: "r", InstanceType: "t", Zone: "z", Count: 2}
	for _, change := range []Change{Reserve(Reservation{ID: "r"}), Reserve(larger), RunOutOf(Shortage{Zone: "z"}), ReleaseImage("v2")} {
		change(&config)
	}
	g.Expect(config.Annotate(class)).To(Succeed())
	g.Expect(ConfigOf(class)).To(Equal(Config{Reservations: []Reservation{larger}, Shortages: []Shortage{{Zone: "z"}}, Image: "v2"}))
}

func TestBadAnnotationNamesTheCause(t *testing.T) {
	const valid = `{"id":"r","instanceType":"t","zone":"z"}`
	for text, cause := range map[string]string{
		`{"reservation":[]}`:            `unknown field "reservation"`,
		`{} {}`:                         "text follows",
		`image: v2`:                     "invalid character",
		`{"reservations":[{"id":"r"}]}`: "needs an id, an instanceType and a zone",
		`{"reservations":[{"id":"r","instanceType":"t","zone":"z","count":-1}]}`: "negative count",
		`{"reservations":[{"id":"a b","instanceType":"t","zone":"z"}]}`:          "no valid label value",
		`{"reservations":[` + valid + `,` + valid + `]}`:                         "listed twice",
		`{"shortages":[{"capacityType":"ondemand"}]}`:                            "valid choices",
	} {
		_, err := ConfigOf(&metav1.ObjectMeta{Name: "default", Annotations: map[string]string{ConfigAnnotation: text}})
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring("NodeClass default"), ContainSubstring(cause))))
	}
}
