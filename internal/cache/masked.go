package cache

// Masked makes an error of a Client's command fit to show, as a Failure's is.
func Masked(err error, secret bool) error { return presentable(err, secret) }
