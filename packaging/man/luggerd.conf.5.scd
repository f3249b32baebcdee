luggerd.conf(5)

# NAME

luggerd.conf - settings of the lugger node service

# SYNOPSIS

/etc/lugger/luggerd.conf

# DESCRIPTION

Each line is _key_ = _value_, a comment that starts with #, or blank. The file
is optional. *luggerd --check-config* names the line and the remedy of a
mistake, and a reload of a bad file keeps the old settings.

# SETTINGS

@include systemd/luggerd.conf@

# SEE ALSO

*luggerd*(8), *lugger*(1)
