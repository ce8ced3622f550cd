using Throng;

/// <summary>The input "walk". `coordinator generate` writes such structs for a whole game.</summary>
internal readonly record struct Walk(double X, double Y) : IWritable
{
    string IWritable.Name => "walk";

    void IWritable.Write(ValueWriter writer)
    {
        writer["x"].Set(X);
        writer["y"].Set(Y);
    }
}

/// <summary>Turns keys into inputs. All of the netcode is here.</summary>
internal sealed class Player
{
    private readonly Client client;
    private readonly Predictor<(Vec3 At, double Stride), Walk> walker;

    public Player(Client client)
    {
        this.client = client;
        walker = new(client, entity => (entity.Position, entity["legs"]["stride"].AsDouble()), Step, state => state.At) { SnapDistance = 10 };
    }

    public Vec3 Position => walker.Position;

    public long Corrections => walker.Corrections;

    public bool IsFoe(Entity entity) => entity.Has("profile") && entity["profile"]["team"].AsInt32() != client.Entity?["profile"]["team"].AsInt32();

    /// <summary>Acts on a key. The tick is the one at which the others are drawn.</summary>
    public void Press(char key, double tick)
    {
        switch (key)
        {
            case 'w': walker.Send(new Walk(0, -1)); break;
            case 'a': walker.Send(new Walk(-1, 0)); break;
            case 's': walker.Send(new Walk(0, 1)); break;
            case 'd': walker.Send(new Walk(1, 0)); break;
            case ' ': Shoot(tick); break;
            case 'e': client.Send("grab"); break;
            case 'q': client.Send("heal"); break;
            case 'x': client.Leave(); break;
        }
    }

    // The twin of walk in players.go.
    private (Vec3, double) Step((Vec3 At, double Stride) state, Walk way)
    {
        var direction = new Vec3(way.X, way.Y);
        Vec3 to = state.At + direction * (state.Stride / Math.Max(1, direction.Length)), size = client.Mirror.Schema.Size;
        return (new Vec3(Math.Clamp(to.X, 0, size.X), Math.Clamp(to.Y, 0, size.Y)), state.Stride);
    }

    private void Shoot(double tick)
    {
        if (client.Mirror.Entities.Where(IsFoe).MinBy(foe => (foe.PositionAt(tick) - Position).Length) is Entity nearest)
        {
            // With the tick on the screen, the world tests the shot against what the player saw.
            Vec3 target = nearest.PositionAt(tick);
            client.Send("shoot", new JsonTree { ["x"] = target.X, ["y"] = target.Y }, tick);
        }
    }
}
