package hub

// CacheDir returns the folder that models are downloaded into.
func CacheDir() (string, error) {
	c, err := clientFromEnvironment()
	if err != nil {
		return "", err
	}
	return c.cacheDir, nil
}
