package manifest

import (
	"errors"
	"io"
	"time"
)

// Source names the inputs of a deployment, as the flags give them.
type Source struct {
	Manifest string
	Stdin    io.Reader
	OpsFiles, Vars, VarFiles, VarsFiles, VarsEnv []string
	Environ []string
	VarsStore string
	Generate bool
	Rotate []string
	AllowMissingSecrets bool
}

var errUnbuilt = errors.New("manifest: loading is not built yet")

type Bundle struct{ Format int `json:"format"` }
type Renderer struct{}

func Load(Source) (*Deployment, error) { return nil, errUnbuilt }
func OpenBundle(*Bundle, Source) (*Deployment, error) { return nil, errUnbuilt }
func (d *Deployment) Open(*Bundle) (*Deployment, error) { return nil, errUnbuilt }
func (d *Deployment) Bundle() *Bundle { return nil }
func (d *Deployment) Generated() []string { return nil }
func (d *Deployment) SaveGenerated() error { return errUnbuilt }
func (d *Deployment) MissingSecrets() []string { return nil }
func (d *Deployment) Mask(text string) string { return text }
func (d *Deployment) Renderer(map[string]int) *Renderer { return nil }
func (r *Renderer) Instances(*Group) []Instance { return nil }
func (r *Renderer) Jobs(Instance) ([]Job, error) { return nil, errUnbuilt }
func (r *Renderer) Reveal(Instance, string) ([]Job, error) { return nil, errUnbuilt }
func (r *Renderer) Connection(Instance) (Connection, error) { return Connection{}, errUnbuilt }
func (r *Renderer) Server(Pool, Instance) (string, error) { return "", errUnbuilt }
func (r *Renderer) Gate(*Group, Gate) (Gate, error) { return Gate{}, errUnbuilt }
func (r *Renderer) Pool(Pool) (Pool, error) { return Pool{}, errUnbuilt }
func (r *Renderer) Hook(Step, *Instance, string) (Step, error) { return Step{}, errUnbuilt }
var _ time.Duration
