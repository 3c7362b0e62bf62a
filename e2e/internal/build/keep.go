package build

import "io"

// Folders returns those in the cache that spare [Binaries.Complete] its builds.
func (b Binaries) Folders(request Request) ([]string, error) {
	wants, err := b.wants(request, io.Discard)
	if err != nil {
		return nil, err
	}
	return foldersOf(wants)
}

// Folders returns those in the cache that spare [KindParts.Complete] its builds.
func (p KindParts) Folders(request Request) ([]string, error) {
	wants, err := p.wants(request)
	if err != nil {
		return nil, err
	}
	return foldersOf(wants)
}

func foldersOf(wants []want) (folders []string, _ error) {
	c, err := openCache(io.Discard)
	for _, w := range wants {
		folders = append(folders, c.lasting(w.recipe)...)
	}
	return folders, err
}

// lasting leaves out what is made of a checkout, which its next commit makes useless.
func (c cache) lasting(r recipe) (folders []string) {
	if r.checkout == "" {
		return []string{c.entry(r)}
	}
	for _, part := range r.parts {
		folders = append(folders, c.lasting(part)...)
	}
	return folders
}
