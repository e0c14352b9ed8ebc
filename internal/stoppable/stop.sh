# Stops a command and its children. The arguments are a signal's name, the command's process id, the name of the host
# that it runs on, and the seconds after which all that is left is killed. It needs only a POSIX shell and /proc.
signal=$1 command=$2 host=$3 grace=$4
exec 2>/dev/null

# A companion may have several pods, and the same id means another process in each.
read -r here </proc/sys/kernel/hostname
[ "$here" = "$host" ] && [ -r /proc/1/stat ] || exit 1

# scan lists the command's live processes in $family: those of its session, and their descendants. Of these,
# $apart are outside its process group, and $deaf ignore SIGINT, as a script's background jobs do.
scan() {
  known=$family family=" " apart= deaf= grew=
  for file in /proc/[0-9]*/stat; do
    read -r stat <"$file" || continue
    pid=${stat%% *}
    set -- ${stat##*) } # The state, the parent, the group and the session come first.
    [ "$1" != Z ] || continue
    case $known in
    *" $pid "*) ;;
    *" $2 "*) grew=yes ;;
    *) [ "$4" = "$command" ] && grew=yes || continue ;;
    esac
    family="$family$pid "
    [ "$3" = "$command" ] || apart="$apart $pid"
    [ $((${31:-0} & 2)) = 0 ] || deaf="$deaf $pid"
  done
}

# Each scan finds one more generation. The bound is for a command that starts processes without end.
find_family() {
  for generation in 1 2 3 4 5 6 7 8; do
    scan
    [ -n "$grew" ] || break
  done
}

clock() {
  read -r now _ </proc/uptime
  now=${now%.*}
}

family=" $command " asked=
find_family
kill "-$signal" "-$command"
[ -z "$apart" ] || kill "-$signal" $apart

# podscale may leave once it has read this line. Nothing more is printed, so the rest runs without it.
trap '' PIPE
echo signalled

clock
deadline=$((now + grace))
while find_family; [ "$family" != " " ]; do
  clock
  if [ "$now" -gt "$deadline" ]; then
    kill -KILL "-$command" $family
    break
  fi
  # Once the command has ended, nobody else will stop the children that ignored the signal.
  case $family in
  *" $command "*) ;;
  *) [ -n "$asked" ] || [ "$signal" != INT ] || kill -TERM $deaf; asked=yes ;;
  esac
  sleep 0.2 || sleep 1
done
exit 0
