// Plays the arena in a terminal: dotnet run --project examples/arena/console [NAME [ADDRESS]]
// If the input is not a terminal, it takes one key a tick from there, and leaves at its end.

using Throng;

string name = args.ElementAtOrDefault(0) ?? "console", address = args.ElementAtOrDefault(1) ?? "127.0.0.1:7470";
try
{
    // A node without a secret lets a program admit its own player. A real game asks its backend for the token.
    using var backend = new Backend([address]) { Patience = TimeSpan.Zero };
    Admission admission = await backend.AdmitAsync(name);
    using var client = new Client(new ClientOptions { Addresses = { address }, Token = admission.Token, Patience = TimeSpan.FromSeconds(30) });
    var player = new Player(client);
    var screen = new Screen(client, player);
    bool leaving = false;

    while (client.State != ClientState.Closed)
    {
        if (client.Poll(TimeSpan.FromSeconds(1)) == 0 || client.State != ClientState.Connected || leaving)
        {
            continue;
        }
        // With one key for each frame, the player takes at most one step a tick.
        char key = ReadKey();
        leaving = key == 'x';
        double tick = client.Clock.Tick();
        player.Press(key, tick);
        screen.Draw(tick);
    }
    Console.WriteLine(client.Error.Reason == "left" ? screen.Status : client.Error.Message);
    return client.Error.Reason == "left" ? 0 : 1;
}
catch (Exception e) when (e is ThrongException or ArgumentException)
{
    Console.Error.WriteLine(e.Message);
    return 1;
}

static char ReadKey()
{
    if (Console.IsInputRedirected)
    {
        return Console.Read() is >= 0 and int next ? (char)next : 'x';
    }
    char key = '\0';
    while (Console.KeyAvailable && key != 'x')
    {
        key = char.ToLowerInvariant(Console.ReadKey(intercept: true).KeyChar);
    }
    return key;
}
