luggerd(8)

# NAME

luggerd - the lugger node service

# SYNOPSIS

systemctl enable --now *luggerd.socket*

*luggerd* [*--config* _FILE_] [*--socket* _PATH_]

*luggerd --check-config* [_FILE_]

# DESCRIPTION

The service holds the administrator's policy for a node. When it has a reserved
CPU to give, it starts a job's engine there, with exactly the rights of the job's
user. Otherwise, and where there is no service, the job starts its own engine.
The engine is the same program in another role.

Engines outlive a restart or a stop of the service, so an upgrade ends no job.

# OPTIONS

*--config* _FILE_
	Read this file, not /etc/lugger/luggerd.conf.

*--check-config* [_FILE_]
	Check the settings and exit.

*--socket* _PATH_
	Listen here, unless systemd passes a socket.

# SIGNALS

*SIGHUP*
	Read the settings again.

*SIGTERM*
	Stop. Running jobs go on.

# FILES

/etc/lugger/luggerd.conf
	The settings; see *luggerd.conf*(5).

/etc/lugger/luggerd.env
	Variables, such as *FI\_PSM2\_UUID*, for the engines that the service starts.

/run/lugger/luggerd.sock
	Where jobs reach the service.

# SEE ALSO

*luggerd.conf*(5), *lugger*(1), *systemctl*(1)
