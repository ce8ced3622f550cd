package city

// Census is for the tests.
type Census = census
